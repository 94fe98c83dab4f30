"""Tables as the store keeps them."""

import pyarrow as pa

# Halving a large table takes less time than writing the other half.
_MOST_PLAIN_ROWS = 1000
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def to_bytes(table: pa.Table) -> memoryview:
    sink, options = pa.BufferOutputStream(), _COMPRESSED if len(table) > _MOST_PLAIN_ROWS else None
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write(table)
    return memoryview(sink.getvalue()).cast("B")


def from_bytes(data: bytes | memoryview) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
