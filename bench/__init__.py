"""The benchmark: bergy beside other implementations of Iceberg, with every result checked. See README.md."""
