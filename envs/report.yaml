channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - av==19.1.0
      - h5py==3.16.0
      - isal==1.9.1
      - jinja2==3.1.6
      - numcodecs==0.18.0
      - numpy==2.5.5
      - pandas==3.1.2
      - pillow==13.0.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - xxhash==4.1.0
      - zarr==3.5.0
