"""Targets: every public function, with random frames and options."""

import inspect
from contextlib import suppress
from functools import cache
from typing import Literal, get_args, get_origin

import pandas as pd
import tarry
from tarry.frames import wrap
from tarry.operators import OPERATORS

from fuzz.frames import KINDS, any_frame, fixes, in_other_types, of_some_kind, spoilt
from fuzz.parsers import SHAPES, any_shape
from fuzz.values import mostly, odd

_SPANS = ["1s", "30s", "10min", 45]
_OF_STREAMS = {"lateness": _SPANS, "history": _SPANS, "forget_after": ["1h"]}
_SOUND = {
    "wkid": [4326, 3857, 32632, 2263, 3413, "planar"],
    "track_id_field": ["uid", [], ["uid", "speed"]],
    "query_fields": [{"track_id_field": []}, {"wkid": 3857}],
    "sources": [["gps"]],
    "radius": [100, "speed"],
    "shed": [0.5],
}


@cache
def _needs():
    return {
        "fences": tarry.Fences(SHAPES, radius=30),
        "roads": tarry.Roads(SHAPES[-1]),
        "radius": 100,
        "dist_threshold": 50,
    }


def required(function):
    return {n: v for n, v in _needs().items() if n in inspect.signature(function).parameters}


def _sound_values(parameter):
    name, hint = parameter.name, parameter.annotation
    if name in _SOUND or name.endswith("_field"):
        return _SOUND.get(name, ["uid", "t", "x", "y", "speed"])
    literals = [get_args(own) for own in (hint, *get_args(hint)) if get_origin(own) is Literal]
    if literals or hint is bool:
        return literals[0] if literals else [True, False]
    return _SPANS if "timedelta" in str(hint) else [1, 2, 30]


def options_for(random, function, share=0.6):
    own = inspect.signature(function).parameters.values()
    own = [parameter for parameter in own if parameter.kind is parameter.KEYWORD_ONLY]
    chosen = random.sample(own, min(len(own), random.choice([0, 1, 1, 2, 3])))
    return {p.name: mostly(random, _sound_values(p), share) for p in chosen}


def _any_call(random, share=0.6):
    function = random.choice(list(OPERATORS.values()))
    options = required(function) | options_for(random, function, share)
    if "queries" in inspect.signature(function).parameters and random.random() < 0.6:
        standing = of_some_kind(random, spoilt(random, fixes(random, 2).drop_columns("t")))
        options["queries"] = random.choice([any_frame(random), standing, _needs()["fences"]])
    return function, options


def operators(random):
    function, options = _any_call(random)
    function(any_frame(random), **options)


def streams(random):
    function, options = _any_call(random, 0.9)
    options |= {o: mostly(random, v) for o, v in _OF_STREAMS.items() if random.random() < 0.25}
    live = tarry.Stream(function, **options)
    if random.random() < 0.2:
        function, options = _any_call(random, 0.9)
        live = live.then(function, **options)
    for _ in range(6):
        with suppress(tarry.TarryError):
            way = random.randrange(9)
            if way < 5:
                live.push(any_frame(random), any_frame(random) if way == 0 else None)
            elif way == 5:
                live.advance(mostly(random, [1_700_000_900, pd.Timestamp("2023-11-15")], 0.5))
            elif way == 6:
                live = tarry.Stream.from_bytes(live.to_bytes())
            elif way == 7:
                live.current(), live.late(), live.late(queries=True)
            else:
                live.queries.add(
                    of_some_kind(random, spoilt(random, fixes(random).drop_columns("t")))
                )
                live.queries.remove(mostly(random, [0, 1], 0.5))
    live.flush()


def _measures(results):
    """What the results say that no type of id or time changes, in any order."""
    tables = [wrap(result).to_table() for result in results if wrap(result).rows]
    names = [n for n in (tables[0].column_names if tables else []) if n.isupper()]
    names = [n for n in names if not n.endswith(("TIME", "DURATION", "_ID", "IDS", "_A", "_B"))]
    columns = {n: [v for table in tables for v in table[n].to_pylist()] for n in names}
    return {n: sorted(_rounded(v) for v in own if not pd.isna(v)) for n, own in columns.items()}


def _rounded(value):
    """The unit of time can change the last bits of a speed."""
    return round(value, 5) if isinstance(value, float) else value


def _check_alike(function, measures, expected):
    differing = [name for name in measures | expected if measures.get(name) != expected.get(name)]
    assert not differing, f"{function.__name__} differs in {differing}"


def forms(random):
    """Here a refusal is a fault too, and so is another answer."""
    function = random.choice([own for own in OPERATORS.values() if own is not tarry.places])
    plain, options = fixes(random, 60), required(function)
    table, cut = in_other_types(random, plain), random.randint(20, 60)
    shuffled = table.take(random.sample(range(60), 60))
    try:
        expected = _measures([function(plain, **options)])
        result = function(of_some_kind(random, shuffled), **options)
        _check_alike(function, _measures([result]), expected)
        live, batches = tarry.Stream(function, **options), (table[:cut], table[cut:])
        kinds = random.choice([KINDS[:1], KINDS[1:], KINDS[1:]])
        results = [live.push(of_some_kind(random, batch, kinds)) for batch in batches]
        _check_alike(function, _measures([*results, live.flush()]), expected)
    except tarry.TarryError as error:
        raise AssertionError(f"{function.__name__} refused sound fixes: {error}") from error


def _simulate(random):
    options = options_for(random, tarry.simulate)
    tarry.simulate(mostly(random, [3]), mostly(random, ["1min"]), **options)


def _match(random):
    roads = tarry.Roads(any_shape(random), **options_for(random, tarry.Roads))
    tarry.routes(fixes(random), roads)


def _write_and_read(random):
    path = mostly(random, ["a.csv", "a.parquet", "a.geojson"], 0.9)
    tarry.write(any_frame(random), path, **options_for(random, tarry.write))
    tarry.read(path, **options_for(random, tarry.read))


def _use_a_path(random):
    live, roads = tarry.Stream(tarry.stay), _needs()["roads"]
    users = [live.save, roads.save, tarry.Stream.load, tarry.Roads.load, tarry.Roads.from_bytes]
    random.choice([*users, tarry.read, tarry.Stream, live.then])(odd(random))


def _draw(random):
    function = random.choice([tarry.explore, tarry.plot])
    function(any_frame(random), **options_for(random, function))


def _score(random):
    tarry.validate.score(any_frame(random), any_frame(random))


def _validate(random):
    trips = tarry.validate.suite(mostly(random, [4]), **options_for(random, tarry.validate.suite))
    pipeline = mostly(random, [tarry.smooth, lambda df, **options: any_frame(random)])
    trips = mostly(random, [trips, any_frame(random)])
    if random.random() < 0.5:
        tarry.validate.compare(tarry.clean, pipeline, trips)
    else:
        tarry.validate.tune(pipeline, mostly(random, [{"noise": [3, 9]}]), trips)


def others(random):
    random.choice(
        [_simulate, _match, _write_and_read, _use_a_path] * 3 + [_draw, _score, _validate]
    )(random)
