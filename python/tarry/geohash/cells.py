"""Points to geohashes, and geohashes to points, boxes and neighbours."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarry import _core
from tarry.errors import TarryError
from tarry.geohash.arrays import is_single, library, like, to_arrow
from tarry.hangouts import MOST_BITS
from tarry.inputs.values import in_plain_type, is_number, is_text, value_type
from tarry.options import whole

BITS_PER_CHARACTER = 5
MOST_LENGTH = MOST_BITS // BITS_PER_CHARACTER

_DIRECTIONS = {
    "n": (0, 1),
    "ne": (1, 1),
    "e": (1, 0),
    "se": (1, -1),
    "s": (0, -1),
    "sw": (-1, -1),
    "w": (-1, 0),
    "nw": (-1, 1),
}


def encode(*, lon: Any, lat: Any, length: int | None = None, bits: int | None = None) -> Any:
    """The cell of each point: text of `length` characters (12 by default), or an integer of `bits`.

    A cell holds its west and south edges, and at the ends of the world the others too.

    >>> encode(lon=-73.975, lat=40.7666, length=6), encode(lon=-73.975, lat=40.7666, bits=10)
    ('dr5rut', 407)
    """
    if length is not None and bits is not None:
        raise TarryError("give length for text or bits for integers, not both")
    if isinstance(lon, np.ndarray) and isinstance(lat, np.ndarray) and lon.shape != lat.shape:
        raise TarryError(f"lon and lat must be as many of each, not {lon.shape} and {lat.shape}")
    given, axes = lat if is_single(lon) else lon, [to_arrow(lon, "lon"), to_arrow(lat, "lat")]
    if is_single(lon) != is_single(lat):
        single = int(is_single(lat))
        axes[single] = pa.repeat(axes[single][0], len(axes[1 - single]))
    if len(axes[0]) != len(axes[1]) or not all(_holds(axis, is_number) for axis in axes):
        raise TarryError("lon and lat must be numbers, and as many of each")
    if bits is not None:
        return like(given, _convert(axes, {"encode": {"bits": whole("bits", bits, MOST_BITS)}})[0])
    length = whole("length", MOST_LENGTH if length is None else length, MOST_LENGTH)
    steps = {"encode": {"bits": length * BITS_PER_CHARACTER}}, _to_text(given)
    return like(given, _convert(axes, *steps)[0])


def bounds(geohash: Any, *, bits: int | None = None) -> tuple[Any, ...]:
    """West, south, east and north. Integers need their `bits`.

    >>> bounds("c")
    (-135.0, 45.0, -90.0, 90.0)
    """
    return tuple(like(geohash, side) for side in _convert(_cells(geohash, bits), "bounds"))


def decode(geohash: Any, *, bits: int | None = None) -> tuple[Any, Any]:
    """The longitude and latitude of the centre. Integers need their `bits`.

    >>> decode("c")
    (-112.5, 67.5)
    """
    west, south, east, north = _convert(_cells(geohash, bits), "bounds")
    lon, lat = (pc.divide(pc.add(low, high), 2.0) for low, high in [(west, east), (south, north)])
    return like(geohash, lon), like(geohash, lat)


def neighbors(geohash: Any, *, bits: int | None = None) -> dict[str, Any]:
    """The cells around, by direction. Past a pole there are none: arrays have nulls there.

    >>> neighbors("ury")
    {'e': 'urz', 'se': 'urx', 's': 'urw', 'sw': 'urt', 'w': 'urv'}
    """
    cells, around = _cells(geohash, bits), {}
    for direction, (east, north) in _DIRECTIONS.items():
        steps = [
            {"neighbor": {"east": east, "north": north}},
            *([_to_text(geohash)] if bits is None else []),
        ]
        around[direction] = like(geohash, _convert(cells, *steps)[0])
    return {direction: cell for direction, cell in around.items() if cell is not None}


def to_bits(geohash: Any) -> Any:
    """Text as an integer, of five bits for each character.

    >>> to_bits("dr")
    407
    """
    return like(geohash, _cells(geohash, None)[0])


def from_bits(geohash: Any, bits: int) -> Any:
    """An integer as text. Bits past the last whole character are left out.

    >>> from_bits(2062266300, 32)
    'gcpuzg'
    """
    cells = _cells(geohash, whole("bits", bits, MOST_BITS))
    return like(geohash, _convert(cells, _to_text(geohash))[0])


def _cells(geohash: Any, bits: int | None) -> list[Any]:
    """A column of codes, and one of their bits."""
    values = to_arrow(geohash, "a geohash")
    if bits is None and _holds(values, is_text):
        return _convert([values], "parse")
    if bits is None or not _holds(values, pa.types.is_integer):
        raise TarryError("a geohash must be text, or an integer given with its bits")
    values, limit = in_plain_type(values), 2 ** whole("bits", bits, MOST_BITS)
    for value in pc.min_max(values).as_py().values():
        if value is not None and not 0 <= value < limit:
            raise TarryError(f"{value} is not a geohash of {bits} bits: check bits")
    return [values.cast(pa.int64()), np.full(len(values), bits, np.uint8)]


def _holds(values: Any, is_kind: Any) -> bool:
    return bool(is_kind(value_type(values)) or pa.types.is_null(values.type))


def _to_text(given: Any) -> str:
    return "view" if library(given) == "polars" else "label"


def _convert(columns: list[Any], *steps: Any) -> list[pa.ChunkedArray]:
    pieces = _core.convert_geohashes(
        pa.table(columns, names=[""] * len(columns)), json.dumps(steps)
    )
    return [pa.chunked_array(list(map(pa.array, own))) for own in zip(*pieces, strict=True)]
