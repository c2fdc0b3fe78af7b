# The real loader, for the probe. The audit does not need it.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.10.0
  - torchvision=0.25.0
  - torchcodec=0.10.0
  - pip:
      - lerobot[dataset]==0.7.1
      - datasets==5.2.0
      - pydantic==2.14.4
      - tqdm==4.70.2
      - xxhash==4.1.0
