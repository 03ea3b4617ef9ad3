# The servers of tests/servers that need no JVM.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - minio-server
  - postgresql=17
