# The Python into which interop.py installs tests/on_ray/requirements.txt. It is that of environment.yml, for which the
# module is built.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
