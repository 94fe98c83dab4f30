"""Geohashes, for single values and for numpy, pandas, Polars and Arrow arrays.

A geohash is text of 1 to 12 characters, or an integer of 1 to 60 `bits`. Results are the kind of
value that was given. A null or NaN gives a null, which numpy has only for floats: there, text is
empty and an integer is -1.
"""

from tarry.geohash.cells import bounds, decode, encode, from_bits, neighbors, to_bits
from tarry.geohash.polygons import cover, enclosing

__all__ = ["bounds", "cover", "decode", "enclosing", "encode", "from_bits", "neighbors", "to_bits"]
