# The build environment. `make` creates it in .env; nothing is installed outside the checkout.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx_linux-64=14
  - cmake
  - ninja
  - ccache
  - mold
  - clang-format=22
  # Rows and SQL
  - libarrow=25
  - libparquet=25
  - orc
  - libduckdb=1.5.1
  # Catalogs and codecs
  - libsqlite
  - simdjson
  - croaring
  - libdeflate
  - libiconv
  - icu
  - xxhash
  - zstd
  - snappy
  # Servers
  - libcurl
  - libpq
  - librdkafka
  - libcrc32c
  - aws-sdk-cpp
  - azure-identity-cpp
  - azure-storage-blobs-cpp
  - openssl
  - yaml-cpp
  # Command line
  - cli11
  - fmt
  - libedit
  - libutf8proc
  # The server, and the Python package
  - libboost-headers
  - nanobind
  - patchelf
  # Tests and linters
  - gtest
  - python=3.12
  - pip
  - pytest
  - pytest-xdist
  - ruff
  - mypy
