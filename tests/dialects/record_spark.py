"""Records Spark's answers:  python tools/interop.py --no-servers --script tests/dialects/record_spark.py"""

import os
import time
from contextlib import suppress
from typing import Any

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import types

from dialects import cases
from scenarios.run import spark_root

NAMES = {
    "tinyint": "int",
    "smallint": "int",
    "bigint": "long",
    "void": "int",  # bergy gives this type to a null that has none
    "timestamp": "timestamptz",
    "timestamp_ntz": "timestamp",
}


def iceberg_type(kind: Any) -> str:
    match kind:
        case types.ArrayType():
            return f"list<{iceberg_type(kind.elementType)}>"
        case types.MapType():
            return f"map<{iceberg_type(kind.keyType)},{iceberg_type(kind.valueType)}>"
        case types.StructType():
            return f"struct<{','.join(f'{field.name}:{iceberg_type(field.dataType)}' for field in kind)}>"
    return NAMES.get(kind.simpleString(), kind.simpleString())


def named(value: Any) -> Any:
    """Makes a dict of each struct, as bergy does."""
    match value:
        case types.Row():
            return {name: named(item) for name, item in zip(value.__fields__, value, strict=True)}
        case list():
            return [named(item) for item in value]
        case dict():
            return {key: named(item) for key, item in value.items()}
    return value


class Spark:
    def __init__(self) -> None:
        os.environ["TZ"] = "UTC"  # PySpark gives instants in the machine's zone
        time.tzset()
        self.session, self.zone = spark_root(), "UTC"

    def __call__(self, query: str, zone: str) -> tuple[list[str], list[Any]]:
        if zone != self.zone:
            self.session.conf.set("spark.sql.session.timeZone", zone)
            self.zone = zone
        try:
            frame = self.session.sql(query)
            rows = [named(list(row)) for row in frame.collect()]
            return [iceberg_type(field.dataType) for field in frame.schema], rows
        except AnalysisException as error:
            raise cases.Unbound from error
        except (Py4JJavaError, PySparkException) as error:
            raise cases.Refused(self.good_rows(query)) from error
        except (ValueError, OverflowError, TypeError, NotImplementedError):
            return ["beyond Python", "beyond Python"], []  # so bergy's must be, too

    def good_rows(self, query: str) -> list[int] | None:
        """Evaluates a case's expression for each row, which is far quicker than a query for each."""
        if not query.startswith("SELECT i, "):
            return None
        setting = "spark.sql.optimizer.excludedRules"
        self.session.conf.set(setting, "org.apache.spark.sql.catalyst.optimizer.ConvertToLocalRelation")
        try:
            plan = self.session.sql(query)._jdf.queryExecution().optimizedPlan()
            expressions = self.session._jvm.org.apache.spark.sql.catalyst.expressions
            columns = plan.projectList(), plan.child().output()
            rows, good = plan.child().data(), []
        except (Py4JError, PySparkException):
            return None
        finally:
            self.session.conf.unset(setting)
        for i in range(rows.size()):
            with suppress(Py4JJavaError, PySparkException):
                # A new one, since an error leaves its traces in those that build maps.
                projection = expressions.InterpretedProjection(*columns)
                projection.initialize(0)
                good.append(projection.apply(rows.apply(i)).getInt(0))
        return good


if __name__ == "__main__":
    cases.record("spark", Spark())
