"""Fences, roads and standing queries in a snapshot."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from tarry.call import GEAR, Options, gear_of


def without_gear(options: Options) -> Options:
    return {name: None if name in GEAR else value for name, value in options.items()}


def describe_gear(steps: Sequence[Options]) -> tuple[list[Any], dict[str, pa.Table]]:
    """For each step: None, what describes its gear, or the earlier step that has the same."""
    described: list[Any] = []
    tables: dict[str, pa.Table] = {}
    for step, options in enumerate(steps):
        gear = gear_of(options)
        sharing = [number for number, own in enumerate(steps) if gear_of(own) is gear]
        if gear is None or sharing[0] < step:
            described.append(None if gear is None else sharing[0])
        elif "roads" in options:
            described.append({})
            tables[f"roads {step}"] = pa.table(
                [pa.array([gear.__getstate__()], pa.large_binary())], [""]
            )
        elif "standing" in options:
            described.append(
                {"crs": gear.crs.to_wkt() if hasattr(gear.crs, "to_wkt") else gear.crs}
            )
            tables[f"standing {step}"] = gear.to_table()
        else:
            from tarry.fences.saving import describe

            about, own = describe(gear, {steps[n].get("allowance_field") for n in sharing} - {None})
            tables[f"shapes {step}"], tables[f"fences {step}"] = own
            described.append(about)
    return described, tables


def restore_gear(
    steps: Sequence[dict[str, Any]],
    shared: Mapping[str, Any],
    described: list[Any],
    read: Callable[[str], Any],
) -> None:
    """`read` gives a table by its name, or None."""
    for step, (options, about) in enumerate(zip(steps, described, strict=True)):
        if isinstance(about, int):
            options.update({name: steps[about][name] for name in GEAR if name in options})
        elif "roads" in options:
            from tarry.roads import Roads

            options["roads"] = Roads.from_bytes(read(f"roads {step}")[0][0].as_py())
        elif "standing" in options:
            from tarry.standing import StandingQueries

            queries = options["standing"] = StandingQueries(options, shared)
            queries.restore(read(f"standing {step}"), about["crs"])
        elif about is not None:
            from tarry.fences.saving import restore

            options["fences"] = restore(about, [read(f"{n} {step}") for n in ("shapes", "fences")])
