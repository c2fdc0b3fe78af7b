channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - deflate==0.9.0
      - google-crc32c==1.9.1
      - h5py==3.16.0
      - isal==1.9.1
      - llvmlite==0.50.0
      - numba==0.68.1
      - numpy==2.5.5
      - pillow==13.0.0
      - protobuf==7.37.1
      - pydantic==2.14.4
      - requests==2.34.2
      - tqdm==4.70.2
      - urllib3==2.8.1
      - xxhash==4.1.0
