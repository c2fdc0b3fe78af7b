# snakemake --profile slurm TARGET. docs/cluster.md explains the settings.
__use_yte__: true
__definitions__:
  - import subprocess, sys

# Your site's names. Each one left empty is SLURM's default for you.
__variables__:
  account: ""
  cpu_partition: ""
  gpu_partition: ""
  gpu_model: "" # Such as h100. Set it on a cluster of mixed cards: different cards draw different pixels.

executor: slurm
jobs: 50 # Queued or running at once. Keep it under your site's MaxSubmitJobs.
cores: 400 # Over all running jobs.
local-cores: 4 # On the login node, for downloads and renames.
latency-wait: 60
show-failed-logs: true

default-resources:
  ?if account:
    slurm_account: ?repr(str(account))
  ?if cpu_partition:
    slurm_partition: ?repr(str(cpu_partition))

# Rendering, the only rule that uses a GPU. A job that will draw on the CPU has no input named gpu.
set-resources:
  render_pixels:
    gpu: 1 if input.gpu else None
    ?if gpu_partition:
      slurm_partition: ?f"{str(gpu_partition)!r} if input.gpu else {str(cpu_partition) or None!r}"
    ?if gpu_model:
      gpu_model: ?f"{str(gpu_model)!r} if input.gpu else None"

# A job that can use several CPUs asks for 8. To change that for a rule:
# set-threads:
#   render_pixels: 14

# Without accounting, sacct reports no job, and Snakemake would wait for ever.
? >-
  ?if not {"-n", "--dry-run", "--dryrun"} & set(sys.argv)
  and "storage is disabled" in subprocess.getoutput("sacct --noheader --jobs 1")
: slurm-status-command: squeue
