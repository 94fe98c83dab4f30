from collections.abc import Callable
from typing import Protocol, final

import pyarrow as pa

__version__: str

class _ArrowData(Protocol):
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...

@final
class Job:
    def __new__(cls, kernel: str, coordinates: str, time_type: pa.DataType, unit: str) -> Job: ...
    def run(
        self, fixes: pa.Table, report: Callable[[int], None] | None
    ) -> tuple[_ArrowData, _ArrowData | None, tuple[list[int], int] | None]:
        """The result, a summary's rows of ids, and invalid rows by cause with the first one."""

def parse_times(texts: pa.ChunkedArray, zoned: bool) -> list[_ArrowData]: ...
def take(column: pa.ChunkedArray, rows: pa.Int64Array) -> _ArrowData: ...
def track_hashes(ids: pa.RecordBatch) -> _ArrowData: ...
def wkb_points(shapes: pa.ChunkedArray) -> list[tuple[_ArrowData, _ArrowData]]: ...
