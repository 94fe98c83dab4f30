"""Tables as the store keeps them."""

import pyarrow as pa


def to_bytes(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return memoryview(sink.getvalue()).cast("B")


def from_bytes(data: bytes | memoryview) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
