"""The tables of several files as one."""

from collections.abc import Sequence

import pyarrow as pa

from tarry.errors import TarryError
from tarry.files.sources import Source
from tarry.frames.geoarrow import declared_geometries
from tarry.inputs.names import plain


def combine(tables: Sequence[pa.Table], sources: Sequence[Source]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    _check_systems(tables, sources)
    spelling = {plain(name): name for name in reversed(tables[0].column_names)}
    spelling |= {name: name for name in tables[0].column_names}
    alike = []
    for table in tables:
        names = [spelling.get(n) or spelling.get(plain(n), n) for n in table.column_names]
        alike.append(table if names == table.column_names else table.rename_columns(names))
    # A column that is text in one file is text in all, until its type is settled.
    texts = {field.name for table in alike for field in table.schema if field.type == pa.string()}
    try:
        return pa.concat_tables(
            [_with_text(table, texts) for table in alike], promote_options="permissive"
        )
    except pa.ArrowException as error:
        raise TarryError(f"the files do not fit together ({error}): read them apart") from error


def _check_systems(tables: Sequence[pa.Table], sources: Sequence[Source]) -> None:
    for table, source in zip(tables, sources, strict=True):
        own, first = (declared_geometries(t.schema) for t in (table, tables[0]))
        if own != first:
            fault = "is in another coordinate system" if own and first else "has other positions"
            raise TarryError(f"{source} {fault} than {sources[0]}: read them apart")


def _with_text(table: pa.Table, names: set[str]) -> pa.Table:
    fields = [f.with_type(pa.string()) if f.name in names else f for f in table.schema]
    return table.cast(pa.schema(fields, table.schema.metadata))
