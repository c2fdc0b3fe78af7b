channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - av==19.1.0
      - numpy==2.5.5
      - pillow==13.0.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - tqdm==4.70.2
      - xxhash==4.1.0
