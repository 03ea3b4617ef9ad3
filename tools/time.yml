# What measures peak memory for the benchmark, on a machine that lacks GNU time.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - time
