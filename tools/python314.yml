# The newest Python that the wheel is tested on.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
