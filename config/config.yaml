# These are the defaults. README.md in this folder describes every key.
cache_dir: cache

ogbench:
  root: null # unset: data/bucket/ogbench-cube-success-1000-v1 if present, else collect with OGBench's oracle
  env: visual-cube-single-v0
  budgets: [10, 50, 100, 1000]
  renderer: env
  python: null
  require_gpu: null

atari:
  url: https://storage.googleapis.com/rl_unplugged/atari # or a local folder that holds {Game}/run_...
  games: [Pong] # names, or tuning, testing or all
  runs: [1]
  shards: [0]

robotwin:
  root: data
  tasks: {} # such as {beat_block_hammer: 50}

lerobot:
  datasets: {} # such as {my_robot: {path: /data/my_robot}}
