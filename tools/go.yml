# What compiles fake-gcs-server on a machine that lacks Go.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - go-nocgo
