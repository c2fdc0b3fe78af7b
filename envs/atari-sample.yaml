# Plays the sample shard and writes it with TensorFlow. Converting needs neither.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - ale-py==0.12.1
      - numpy==2.5.5
      - pydantic==2.14.4
      - tensorflow-cpu==2.22.1
      - xxhash==4.1.0
