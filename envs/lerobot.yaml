# The real loader, for the probe. The audit does not need it.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu
  - torchvision
  - torchcodec
  - pip:
      - lerobot[dataset]==0.7.1
