# What interop.py installs on a machine that lacks them.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=17
  - maven
