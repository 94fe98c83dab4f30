"""The list of operators, and the way from a call of one to the driver for its frame."""

import inspect
import sys
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar, cast

from tarry.call import Call
from tarry.errors import TarryError
from tarry.options import INPUT_DEFAULTS, InputOptions, SharedOptions, StreamOptions

FrameT = TypeVar("FrameT")
Operator = Callable[..., Any]
OperatorT = TypeVar("OperatorT", bound=Operator)

# Frame methods and the command line are made from this.
OPERATORS: dict[str, Operator] = {}

# Stands in for a frame, to learn what a call asks for without running it.
_NO_FRAME = object()


def operator(function: OperatorT) -> OperatorT:
    """Register an operator, and spell out the shared options in its signature and its help."""
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=INPUT_DEFAULTS[name], annotation=hint
        )
        for name, hint in InputOptions.__annotations__.items()
    ]
    cast(Any, function).__signature__ = signature.replace(parameters=own + shared)
    shared_help = inspect.cleandoc(InputOptions.__doc__ or "").partition("Args:")[2]
    own_help = inspect.cleandoc(function.__doc__ or "")
    function.__doc__ = own_help.replace("\n\nReturns:", f"{shared_help}\n\nReturns:")
    OPERATORS[function.__name__] = function
    return function


def run(name: str, df: FrameT, options: Mapping[str, Any], shared: SharedOptions) -> FrameT:
    for unknown in shared.keys() - SharedOptions.__annotations__.keys():
        known = [*inspect.signature(OPERATORS[name]).parameters, *StreamOptions.__annotations__][1:]
        guess = get_close_matches(unknown, known, n=1)
        guess = guess or [option for option in known if option[:4] == unknown[:4]]
        own = [option for option in known if option not in SharedOptions.__annotations__]
        advice = f"did you mean {guess[0]}?" if guess else f"its own are {', '.join(own) or 'none'}"
        raise TarryError(f"{name} has no option {unknown!r}: {advice}")
    call = Call.checked(name, options, shared)
    if df is _NO_FRAME:
        return cast(FrameT, call)
    # First, because a Spark frame is an Arrow stream too: one that collects every row.
    if is_spark(df) and cast(Any, df).isStreaming:
        from tarry.spark.streaming import run_on_spark_stream

        return cast(FrameT, run_on_spark_stream(cast(Any, df), call))
    call.refuse_stream_options()
    if is_spark(df):
        from tarry.spark.batch import run_on_spark

        return cast(FrameT, run_on_spark(cast(Any, df), call))

    from tarry.frames import wrap
    from tarry.plan import Plan

    if is_spark(options.get("queries")):
        raise TarryError("the queries are a Spark frame, and the objects are not: make them alike")
    frame = wrap(df)
    if frame.kind == "dicts" and not frame.rows:
        # It has no columns to recognise, and its result has none to show.
        return cast(FrameT, [])
    return cast(FrameT, Plan.judge(frame, call).apply(frame))


def call_of(function: Operator, options: Mapping[str, Any]) -> Call:
    """What an operator would do with these options."""
    if not any(function is own for own in OPERATORS.values()):
        raise TarryError(f"expected an operator such as tarry.stay, not {function!r}")
    return cast(Call, function(_NO_FRAME, **options))


def is_spark(df: object) -> bool:
    spark = sys.modules.get("pyspark.sql")
    return spark is not None and isinstance(df, spark.DataFrame)


def is_fences(source: object) -> bool:
    fences = sys.modules.get("tarry.fences")
    return fences is not None and isinstance(source, fences.Fences)
