# The wheel has a module of its own for this Python, which needs its headers.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
