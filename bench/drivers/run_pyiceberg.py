"""PyIceberg's side of the benchmark. Usage: run_pyiceberg WAREHOUSE OP ARG"""

import json
import os
import sys
import time

import pyarrow as pa
import pyiceberg.io.pyarrow  # noqa: F401 (loading a table imports it; this keeps that off the clock)
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table

from bench.tables import Rows, narrow_batch


def operate(table: Table, operation: str, argument: int) -> Rows:
    if operation == "rollback":
        table.manage_snapshots().rollback_to_snapshot(argument).commit()
        return []
    if operation == "commit":
        schema = table.schema().as_arrow()
        for n in range(argument):
            table.append(pa.table(list(zip(*narrow_batch(n), strict=True)), schema=schema))
        return []
    if operation == "scan":
        data = table.scan(selected_fields=("category", "qty", "amount")).to_arrow()
        groups = data.group_by("category").aggregate([([], "count_all"), ("qty", "sum"), ("amount", "sum")])
        return [[g["category"], g["count_all"], g["qty_sum"], g["amount_sum"]] for g in groups.to_pylist()]
    tasks = list(table.scan({"plan": "true", "plan-filter": f"c1 < {argument}"}[operation]).plan_files())
    deletes, records = sum(len(task.delete_files) for task in tasks), sum(task.file.record_count for task in tasks)
    return [[len(tasks), deletes, records, sum(task.file.file_size_in_bytes for task in tasks)]]


def main(warehouse: str, operation: str, argument: str) -> None:
    properties = {"warehouse": warehouse} | dict(word.split("=", 1) for word in os.environ["LAKE_PROPERTIES"].split())
    catalog = SqlCatalog("lake", uri=f"sqlite:///{warehouse}/catalog.db", **properties)
    start = time.perf_counter()
    rows = operate(catalog.load_table("demo.t"), operation, int(argument))
    print("RESULT", json.dumps({"seconds": time.perf_counter() - start, "rows": rows}))


if __name__ == "__main__":
    main(*sys.argv[1:])
