"""The command line of drivers/java."""

import os
import sysconfig
from pathlib import Path

from bench.processes import installed

# All that Iceberg's core needs of Spark's jars. The rest would only slow its start.
HADOOP = ["hadoop-client-*", "slf4j-api-*", "jcl-over-slf4j-*", "zstd-jni-*", "snappy-java-*"]
# What spark-submit would open.
OPENED = [
    *("java.lang", "java.lang.invoke", "java.lang.reflect", "java.io", "java.net", "java.nio", "java.util"),
    *("java.util.concurrent", "java.util.concurrent.atomic", "jdk.internal.ref", "sun.nio.ch", "sun.nio.cs"),
    "sun.util.calendar",
]


def jvm(mode: str, *arguments: object, s3_workers: int | None = None) -> list[object]:
    spark = Path(sysconfig.get_path("purelib"), "pyspark/jars")
    jars = [jar for jar in sorted(installed("jars").glob("*.jar")) if s3_workers or "aws" not in jar.name]
    flags = ["-Xmx4g", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={os.environ['TMPDIR']}"]
    if mode == "spark":
        jars.append(spark / "*")
        flags += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED]
        flags.append("-Dio.netty.tryReflectionSetAccessible=true")
    else:
        jars += [jar for pattern in HADOOP for jar in sorted(spark.glob(f"{pattern}.jar"))]
    if s3_workers:
        flags += [f"-Diceberg.worker.num-threads={s3_workers}", f"-Diceberg.worker.delete-num-threads={s3_workers}"]
        flags.append(f"-Djava.util.concurrent.ForkJoinPool.common.parallelism={s3_workers}")
    return ["java", *flags, "-cp", os.pathsep.join(map(str, [installed("java"), *jars])), "Speed", mode, *arguments]
