"""An Arrow body as a table. A few bytes can claim to be gigabytes, so sizes are checked first."""

import struct
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry.errors import TarryError
from tarry.inputs.values import is_text
from tarry.service.inputs.rows import check_columns, check_rows
from tarry.service.refusals import TooLarge
from tarry.service.settings import Limits

_FILE_MAGIC = b"ARROW1\0\0"
_CONTINUATION = b"\xff\xff\xff\xff"
# How many times the limit on a body it may become, once decompressed and decoded.
_MOST_GROWTH = 8
_MOST_MESSAGES = 10_000


def is_arrow(body: bytes) -> bool:
    return body.startswith((_FILE_MAGIC, _CONTINUATION))


def read_arrow(body: bytes, limits: Limits) -> pa.Table:
    most = _MOST_GROWTH * limits.body_bytes
    too_large = TooLarge(f"the Arrow body unpacks to over {most:,} bytes: send it in parts")
    try:
        # A file is a stream with a frame around it.
        stream = pa.py_buffer(body)[len(_FILE_MAGIC) if body.startswith(_FILE_MAGIC) else 0 :]
        messages = list(islice(pa.ipc.MessageReader.open_stream(stream), _MOST_MESSAGES + 1))
        if len(messages) > _MOST_MESSAGES:
            raise TooLarge(f"the Arrow body has over {_MOST_MESSAGES:,} batches: combine them")
        if sum(map(_unpacked_bytes, messages)) > most:
            raise too_large
        check_columns(len((reader := pa.ipc.open_stream(stream)).schema))
        table = reader.read_all()
        check_rows(len(table), limits.rows)
        table.validate()
        chunks = [chunk for column in table.columns for chunk in column.chunks]
        if sum(map(_shared_bytes, chunks)) > most:
            raise too_large
        table.validate(full=True)
    except (pa.ArrowException, OSError, struct.error, UnicodeError) as error:
        raise TarryError(f"the body is not valid Arrow IPC ({error}): correct it") from error
    return table


def _shared_bytes(chunk: pa.Array) -> int:
    """The size of text that rows share, as it will be once each has its own."""
    if pa.types.is_dictionary(chunk.type):
        words = chunk.dictionary
        if chunk.type.value_type in (pa.string_view(), pa.binary_view()):
            return int(_view_lengths(words).max(initial=0)) * max(len(chunk), len(words))
        if is_text(words.type) or words.type in (pa.binary(), pa.large_binary()):
            return int(pc.sum(pc.binary_length(words).take(chunk.indices)).as_py() or 0)
        return len(chunk) * int(words.nbytes // max(len(words), 1))
    if chunk.type in (pa.string_view(), pa.binary_view()):
        return int(_view_lengths(chunk).sum())
    return 0


def _view_lengths(views: pa.Array) -> np.ndarray:
    return np.frombuffer(views.buffers()[1] or b"", "<u4", 4 * len(views))[::4].astype(np.int64)


def _unpacked_bytes(message: pa.ipc.Message) -> int:
    """pyarrow does not tell, so this follows the tables of Arrow's Message.fbs."""
    if message.type not in ("record batch", "dictionary"):
        return 0
    data = message.metadata.to_pybytes()
    batch = _field(data, struct.unpack_from("<I", data)[0], 2)
    batch = _field(data, batch, 1) if message.type == "dictionary" else batch
    if not _field(data, batch, 3):
        return 0
    buffers = _field(data, batch, 2)
    count = struct.unpack_from("<I", data, buffers)[0]
    places = struct.iter_unpack("<qq", data[buffers + 4 : buffers + 4 + 16 * count])
    # Each compressed buffer begins with its length.
    lengths = (struct.unpack_from("<q", message.body, start)[0] for start, size in places if size)
    return int(sum(max(length, 0) for length in lengths))


def _field(data: bytes, table: int, number: int) -> int:
    """Where a FlatBuffers table's field points, or 0 if it has none."""
    layout = table - struct.unpack_from("<i", data, table)[0]
    if 4 + 2 * number >= struct.unpack_from("<H", data, layout)[0]:
        return 0
    offset = struct.unpack_from("<H", data, layout + 4 + 2 * number)[0]
    return int(offset and table + offset + struct.unpack_from("<I", data, table + offset)[0])
