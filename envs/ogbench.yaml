channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - mujoco==4.2.0
      - ogbench==1.2.2
      - dm-control==1.0.54
      - gymnasium==1.4.0
      - numba==0.68.1
      - numpy==2.5.5
      - pydantic==2.14.4
      - tqdm==4.70.2
      - xxhash==4.1.0
      - google-crc32c==1.9.1
      - isal==1.9.1
      - requests==2.34.2
      - urllib3==2.8.1
