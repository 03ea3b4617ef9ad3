//go:build s3

// A second binary has the AWS SDK, so that the first does not pay for starting it.
package main

import _ "github.com/apache/iceberg-go/io/gocloud/s3"
