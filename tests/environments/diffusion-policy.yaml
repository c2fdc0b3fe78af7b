# What Diffusion Policy pins, and what RoboTwin's own scripts need beside it.
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
  - pip:
      - zarr==2.12.0
      - numcodecs==0.10.2
      - numpy==1.23.5
      - h5py==3.7.0
      - opencv-python-headless==4.6.0.66
      - einops==0.4.1
      - pillow==10.4.0
