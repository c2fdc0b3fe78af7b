# An older training and evaluation environment, into which the loaders and the domain check must fit.
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pip
  - pip:
      - mujoco==3.3.7
      - ogbench==1.2.2
      - numpy==1.23.5
      - numcodecs==0.10.2
      - zarr==2.12.0
