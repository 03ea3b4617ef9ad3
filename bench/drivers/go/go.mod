module speed

go 1.26

// A copy is built with -mod=mod, so the other imports take the versions that iceberg-go asks for.
require github.com/apache/iceberg-go v0.7.0
