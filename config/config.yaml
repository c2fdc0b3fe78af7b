# These are the defaults. README.md in this folder describes every key.
cache_dir: cache

ogbench:
  root: null # unset: data/bucket/ogbench-cube-success-1000-v1 if present, else collect with OGBench's oracle
  env: visual-cube-single-v0
  budgets: [10, 50, 100, 1000]
  renderer: env
  python: null
  require_gpu: null
