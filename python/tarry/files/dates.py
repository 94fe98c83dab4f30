"""Times as files spell them. Each is rewritten as ISO 8601, which the core parses."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tarry.errors import TarryError
from tarry.frames.arrow import without_pandas_type
from tarry.inputs.names import mentioning, named, plain
from tarry.inputs.times import parse_times
from tarry.inputs.values import is_text, sample

_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?P<second>:\d\d(?:[.,]\d+)?)?\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
)
_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})[-/. ]+(?P<middle>\d\d?|[a-z]{3,9})[-/., ]+(?P<last>\d{1,4})"
    rf"(?:[t, ]+{_CLOCK})?$"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def parse_time_columns(table: pa.Table, time_field: str | None, dayfirst: bool | None) -> pa.Table:
    """Parse the text columns that are named like times. Text that is no time stays as it is."""
    names = table.column_names
    given = [name for name in names if time_field and plain(name) == plain(time_field)]
    main = given or named("time", names) or mentioning("time", names)
    for index, name in enumerate(names):
        if is_text(table[index].type) and (name in main or mentioning("time", [name])):
            try:
                times = _parse(_with_date(table, index, is_main=name in main), name, dayfirst)
            except TarryError:
                # Doubt about some other column need not stop anyone.
                if name in main:
                    raise
                continue
            if times is not None:
                notes = without_pandas_type(table.schema, name).metadata
                table = table.set_column(index, name, times).replace_schema_metadata(notes)
    return table


def with_timezone(table: pa.Table, zone: str) -> pa.Table:
    names = [field.name for field in table.schema if pa.types.is_timestamp(field.type)]
    if not names and len(table):
        raise TarryError("timezone is set, but no column holds dates with times: leave it out")
    for name in names:
        notes, index = (
            without_pandas_type(table.schema, name).metadata,
            table.column_names.index(name),
        )
        table = table.set_column(index, name, in_zone(table[name], zone))
        table = table.replace_schema_metadata(notes)
    return table


def in_zone(times: pa.ChunkedArray, zone: str) -> pa.ChunkedArray:
    """Those that have no zone are its clock's."""
    if times.type.tz:
        return times.cast(pa.timestamp(times.type.unit, zone))
    try:
        return pc.assume_timezone(times, zone)
    except pa.ArrowInvalid as error:
        raise TarryError(
            f"the clocks changed at one of these times ({' '.join(str(error).split())[:120]}): "
            "give the times their offsets, or leave out timezone"
        ) from error


def checked_zone(zone: object) -> str:
    with suppress(pa.ArrowException, TypeError):
        if zone and pc.hour(pa.scalar(0, pa.timestamp("s", zone))).is_valid:
            return str(zone)
    raise TarryError(f"timezone must be a name such as 'Europe/Paris' or 'UTC', not {zone!r}")


def _with_date(table: pa.Table, index: int, *, is_main: bool) -> pa.ChunkedArray:
    """A time of day joins the date in its own column: gps_time that in gps_date."""
    texts, names = table[index].cast(pa.string()), table.column_names
    twin = plain(names[index]).replace("time", "date")
    dates = [name for name in names if plain(name) == twin and name != names[index]]
    dates = dates or [name for name in names if is_main and plain(name) == "date"]
    is_clock = pc.match_substring_regex(sample(texts)[:1], f"^{_CLOCK}$", ignore_case=True)
    if len(dates) != 1 or not pc.all(is_clock).as_py():
        return texts
    return pc.binary_join_element_wise(table[dates[0]].cast(pa.string()), texts, " ")


def _parse(texts: pa.ChunkedArray, name: str, dayfirst: bool | None) -> pa.ChunkedArray | None:
    with suppress(TarryError):
        return parse_times(texts)
    parts = pc.extract_regex(pc.ascii_lower(pc.ascii_trim_whitespace(texts)), _SPELLING)
    odd = texts.filter(pc.and_(parts.is_null(), texts.is_valid()))
    if len(odd) > len(parts) - parts.null_count:
        return None
    if len(odd):
        raise TarryError(f"column {name!r} has {odd[0].as_py()[:60]!r} among its times: correct it")
    part = {field.name: pc.struct_field(parts, field.name) for field in parts.type}
    year, month, day = _date(part, name, texts, dayfirst)
    hour = pc.ascii_lpad(part["hour"], 2, "0").cast(pa.int32())
    afternoon = pc.if_else(pc.equal(part["half"], "pm"), 12, 0)
    hour_of_half = pc.add(pc.if_else(pc.equal(hour, 12), 0, hour), afternoon)
    hour = pc.if_else(pc.equal(part["half"], ""), hour, hour_of_half).cast(pa.string())
    zone = pc.replace_substring_regex(part["zone"], "^[a-z]+$", "Z")
    month, day, hour, minute = (
        pc.ascii_lpad(n, 2, "0") for n in (month, day, hour, part["minute"])
    )
    pieces = [year, "-", month, "-", day, "T", hour, ":", minute, part["second"], zone]
    try:
        return parse_times(pc.binary_join_element_wise(*pieces, ""))
    except TarryError as error:
        raise TarryError(
            f"column {name!r} has an impossible time as read with {dayfirst=}: {error}"
        ) from error


def _date(part: dict[str, Any], name: str, texts: Any, dayfirst: bool | None) -> tuple[Any, ...]:
    """The year, the month and the day, as digits."""
    first, middle, last = part["first"], part["middle"], part["last"]
    if _all(first, r"^\d{4}$"):
        return first, _month(middle), last
    if _all(first, "^[a-z]") or _all(middle, "^[a-z]"):
        dayfirst = _all(middle, "^[a-z]")
    elif dayfirst is None:
        # With a short year, 21/03/20 could begin with the year too.
        proves_day = _any(first, r"^(1[3-9]|[23]\d)$")
        if _any(middle, r"^(1[3-9]|[23]\d)$") or (_any(part["half"], "m") and not proves_day):
            dayfirst = False
        elif proves_day and _all(last, r"^\d{4}$"):
            dayfirst = True
        else:
            raise TarryError(
                f"dates in column {name!r}, such as {sample(texts)[0].as_py()!r}, could be "
                "day-first or month-first: set dayfirst"
            )
    year = pc.replace_substring_regex(last, r"^([0-6]\d)$", r"20\1")
    year = pc.replace_substring_regex(year, r"^(\d\d)$", r"19\1")
    return (year, _month(middle), first) if dayfirst else (year, _month(first), middle)


def _month(months: Any) -> Any:
    index = pc.index_in(pc.utf8_slice_codeunits(months, 0, 3), pa.array(_MONTHS))
    return pc.coalesce(pc.add(index, 1).cast(pa.string()), months)


def _all(texts: Any, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def _any(texts: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())
