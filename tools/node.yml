# What runs Azurite on a machine that lacks npm.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=22
