# The shells in which tests/interop/test_shells.py presses Tab.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - bash
  - fish
  - zsh
