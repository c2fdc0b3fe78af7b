channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - h5py==3.16.0
      - numcodecs==0.18.0
      - numpy==2.5.5
      - opencv-python-headless==5.1.0.95
      - pydantic==2.14.4
      - tqdm==4.70.2
      - xxhash==4.1.0
      - zarr==3.5.0
