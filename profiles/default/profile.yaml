# Snakemake applies this profile to every run of the workflow, over the one that --profile names.
__use_yte__: true
__definitions__:
  - import os, re, sys

# All cores, unless --jobs, a profile or an executor says otherwise: on a cluster, `cores` would cap every job's threads.
? >-
  ?if not os.environ.get("SNAKEMAKE_PROFILE")
  and not any(re.match("--(profile|executor|jobs)(=|$)|-[npkqfF]*[ej]", word) for word in sys.argv)
: cores: all

# Each cache's sidecar decides what is rebuilt. The other triggers would also rebuild after moving the checkout.
rerun-triggers: [mtime]
rerun-incomplete: true
