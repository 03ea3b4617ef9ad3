"""The source and the sink of Ray Data. Both are sent to workers, so they hold tasks, and no connection."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow
from ray.data import Datasink, Datasource, ReadTask
from ray.data.block import BlockAccessor, BlockMetadata

from .. import _native
from .._result import Result
from ._tasks import this_worker

# Ray sizes its blocks by bytes in memory, and manifests know only bytes on disk.
EXPANSION = 4


def read_part(task: str) -> Iterator[pyarrow.Table]:
    """Always in the same order and batches: when Ray runs a task again, it skips the blocks that it has had."""
    rows = this_worker().scan(task)
    reader = pyarrow.RecordBatchReader.from_stream(Result(rows))
    try:
        for batch in reader:
            yield pyarrow.Table.from_batches([batch])
    except (pyarrow.ArrowException, OSError):
        rows.raise_failure()  # the stream carried only the text
        raise


class IcebergSource(Datasource):  # type: ignore[misc]
    def __init__(self, task: str, schema: pyarrow.Schema) -> None:
        super().__init__()
        self._schema = schema
        self._task = task
        [(_, self._bytes, _)] = _native.split_scan(task, 1)

    def get_name(self) -> str:
        return "Iceberg"

    def estimate_inmemory_data_size(self) -> int:
        return self._bytes * EXPANSION

    def get_read_tasks(self, parallelism: int, per_task_row_limit: int | None = None, **_: Any) -> list[ReadTask]:
        return [
            ReadTask(
                partial(read_part, task),
                BlockMetadata(num_rows=rows, size_bytes=size * EXPANSION, input_files=None, exec_stats=None),
                schema=self._schema,
                per_task_row_limit=per_task_row_limit,
            )
            for task, size, rows in _native.split_scan(self._task, parallelism)
        ]


class IcebergSink(Datasink):  # type: ignore[misc]
    """Ray gathers one result for each task, from the attempt that counted. The files of the others are orphans."""

    def __init__(self, task: str, rows_per_task: int | None) -> None:
        self._task = task
        self._rows_per_task = rows_per_task
        self.results: list[str] = []
        self.rows = 0

    @property
    def min_rows_per_write(self) -> int | None:
        return self._rows_per_task

    def write(self, blocks: Iterable[Any], ctx: object) -> str:
        part = this_worker().append(self._task)
        try:
            for block in map(BlockAccessor.for_block, blocks):
                if block.num_rows():  # an empty block may have no columns
                    part.write(block.to_arrow().__arrow_c_stream__())
            return part.finish()
        finally:
            del part  # which removes an unfinished part's files; a traceback would keep it

    def on_write_complete(self, write_result: Any) -> None:
        self.results, self.rows = list(write_result.write_returns), int(write_result.num_rows)
