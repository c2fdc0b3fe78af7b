# snakemake --profile slurm TARGET. docs/cluster.md explains the settings.
__use_yte__: true
__definitions__:
  - import subprocess, sys

executor: slurm
jobs: 50
cores: 400 # Over all running jobs.
latency-wait: 60
show-failed-logs: true

# Every job. Left unset, SLURM uses your default account and partition.
# default-resources:
#   slurm_account: my-account
#   slurm_partition: cpu

# Rendering, the only rule that uses a GPU.
set-resources:
  render_pixels:
    gpu: 1
    # slurm_partition: gpu
    # gpu_model: h100  # Set this on a cluster of mixed cards: different cards draw different pixels.

set-threads:
  collect_episodes: 8
  render_pixels: 8

# Without accounting, sacct reports no job, and Snakemake would wait for ever.
? >-
  ?if not {"-n", "--dry-run", "--dryrun"} & set(sys.argv)
  and "storage is disabled" in subprocess.getoutput("sacct --noheader --jobs 1")
: slurm-status-command: squeue
