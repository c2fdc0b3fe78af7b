# A training environment of today: the loaders under torch and tianshou, and the examples.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.13.0
  - pip:
      - tianshou==2.1.0
      - h5py==3.16.0
      - isal==1.9.1
      - zarr==3.1.6
      - mujoco==4.2.0
      - ogbench==1.2.2
