# Snakemake applies this profile to every run of the workflow, over the one that --profile names.
__use_yte__: true
__definitions__:
  - import os, sys

# All cores, unless a profile or an executor says otherwise: on a cluster, `cores` would cap every job's threads.
? >-
  ?if not os.environ.get("SNAKEMAKE_PROFILE")
  and not any(word.split("=")[0] in ("--profile", "--executor", "-e") for word in sys.argv)
: cores: all

# Each cache's sidecar decides what is rebuilt. The other triggers would also rebuild after moving the checkout.
rerun-triggers: [mtime]
rerun-incomplete: true
