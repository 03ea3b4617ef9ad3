# Trino, which brings the Java that it needs.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - trino-server=434
