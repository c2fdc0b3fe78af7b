# The fastest other checker that decodes video, for benchmarks/lerobot_audit.py.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - physlint[video]==0.4.0
