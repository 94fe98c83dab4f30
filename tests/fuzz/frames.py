"""Random fixes, in sound forms and spoilt ones."""

from contextlib import suppress

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from fuzz.values import NUMBERS, odd

KINDS = ["geo", "arrow", "pandas", "pandas", "backed", "polars", "lazy", "dicts"]
_TYPES = [
    *(pa.int8(), pa.int32(), pa.uint64(), pa.float16(), pa.float32(), pa.decimal128(30, 6)),
    *(pa.string(), pa.string_view(), pa.binary(), pa.bool_(), pa.date32(), pa.date64()),
    *(pa.timestamp("s"), pa.timestamp("ns", "Asia/Kolkata"), pa.duration("s"), pa.time64("us")),
]


def fixes(random, rows=None):
    """In time order, with no two at one time."""
    rows = random.choice([0, 1, 2, 5, 40, 40, 40, 40, 40, 300]) if rows is None else rows
    draws = np.random.default_rng(random.getrandbits(32))
    walk = (draws.normal(0, 3e-4, (rows, 2)) * (draws.random((rows, 1)) < 0.3)).cumsum(0)
    times = 1_700_000_000 + draws.integers(1, 70, rows).cumsum()
    columns = {"uid": draws.integers(3, size=rows), "t": times, "x": 9 + walk[:, 0]}
    return pa.table(columns | {"y": 47 + walk[:, 1], "speed": draws.random(rows) * 50})


def with_column(table, name, column):
    return table.set_column(table.column_names.index(name), name, column)


def in_other_types(random, table):
    """The same fixes."""
    ids, times = table["uid"], table["t"]
    texts, moments = ids.cast(pa.string()), times.cast(pa.timestamp("s"))
    ids = random.choice(
        [ids, ids.cast(pa.uint8()), texts, texts.dictionary_encode(), ids.dictionary_encode()]
    )
    zoned = moments.cast(pa.timestamp("ns", "America/St_Johns"))
    times = random.choice([times, times.cast(pa.float64()), zoned, moments.cast(pa.string())])
    return with_column(with_column(table, "uid", ids), "t", times)


def spoilt(random, table):
    for _ in range(random.choice([0, 0, 1, 1, 2, 3])):
        name = random.choice(table.column_names)
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            table = with_column(table, name, _spoilt_column(random, table[name]))
    names = table.column_names
    if random.random() < 0.1:
        names[random.randrange(len(names))] = random.choice(
            ["x", "N", "geometry", "id", "", "RAW_X", "CHANGE", "FENCE_ID", "accuracy", "source"]
        )
    return table.rename_columns(names)


def _spoilt_column(random, column):
    values, way = column.to_pylist(), random.randrange(9)
    if way < 3:
        for row in random.sample(range(len(values)), min(len(values), random.choice([1, 3, 99]))):
            values[row] = random.choice([None, *NUMBERS])
        is_whole = all(isinstance(value, int | None) for value in values)
        return pa.array(values if is_whole else np.array(values, float))
    if way < 6:
        return column.cast(random.choice(_TYPES), safe=False)
    if way == 6:
        return pa.array([odd(random)] * len(values))
    if way == 7:
        return column.dictionary_encode()
    return random.choice([pa.nulls(len(values)), pa.array([[value] for value in values])])


def of_some_kind(random, table, kinds=KINDS):
    cut = random.randint(0, len(table))
    table = pa.concat_tables([table[:cut], table[:0], table[cut:]])
    kind = random.choice(kinds)
    # Not every library holds every table.
    with suppress(Exception, pl.exceptions.PanicException):
        if kind in ("polars", "lazy"):
            return pl.DataFrame(table).lazy() if kind == "lazy" else pl.DataFrame(table)
        if kind == "dicts":
            return table.to_pylist()
        if kind != "arrow":
            df = table.to_pandas(types_mapper=pd.ArrowDtype if kind == "backed" else None)
            if kind == "geo":
                points = geopandas.points_from_xy(df.pop("x"), df.pop("y"), crs=4326)
                return geopandas.GeoDataFrame(df, geometry=points)
            return random.choice([df, df.set_axis([7] * len(df)), df.convert_dtypes()])
    return table


def any_frame(random):
    table = fixes(random)
    table = in_other_types(random, table) if random.random() < 0.5 else table
    df = of_some_kind(random, spoilt(random, table))
    if isinstance(df, list) and df and random.random() < 0.3:
        random.choice(df)[random.choice([*df[0], 1, None])] = odd(random)
    if isinstance(df, pd.DataFrame) and df.columns.is_unique and random.random() < 0.2:
        name = random.choice(list(df))
        with suppress(Exception):
            df = df.set_index(name) if random.random() < 0.5 else df.astype({name: object})
    return df if random.random() < 0.98 else odd(random)
