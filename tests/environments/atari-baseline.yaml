# For benchmarks against a conversion script that imports TensorFlow and tianshou.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu
  - pip:
      - tensorflow-cpu==2.22.1
      - tianshou
