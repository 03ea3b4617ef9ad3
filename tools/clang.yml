# What tidy.py runs. It is apart from environment.yml because building bergy does not need its 200 MB.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22
  # Brings clang's own headers, and precompiles those of the libraries.
  - clang-22
