"""What the Snakefile calls: planning in Snakemake's own process, and the jobs that its rules run."""
