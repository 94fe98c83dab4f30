"""The list of operators, and the way from a call of one to the driver for its frame."""

import inspect
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar, cast

from tarry.errors import TarryError
from tarry.options import SHARED_DEFAULTS, OnInvalid, SharedOptions, Span, TimeUnit, choice

FrameT = TypeVar("FrameT")
Operator = Callable[..., Any]
OperatorT = TypeVar("OperatorT", bound=Operator)

# Frame methods and the command line are made from this.
OPERATORS: dict[str, Operator] = {}

# Stands in for a frame, to learn what a call asks for without running it.
_NO_FRAME = object()


@dataclass(frozen=True)
class Call:
    """An operator with checked options, before it meets a frame."""

    name: str
    options: Mapping[str, Any]
    shared: Mapping[str, Any]

    @staticmethod
    def of(function: Operator, options: Mapping[str, Any]) -> "Call":
        if function not in OPERATORS.values():
            raise TarryError(f"expected an operator such as tarry.stay, not {function!r}")
        return cast(Call, function(_NO_FRAME, **options))

    def with_shared(self, **changes: Any) -> "Call":
        return Call(self.name, self.options, {**self.shared, **changes})

    def kernel(self) -> str:
        """The operator as the core takes it."""
        return json.dumps({self.name: self.options}, default=lambda span: span.nanos)

    def bare_spans(self) -> list[Span]:
        return [span for span in self.options.values() if isinstance(span, Span) and span.bare]


def operator(function: OperatorT) -> OperatorT:
    """Register an operator, and spell out the shared options in its signature and its help."""
    signature = inspect.signature(function)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            name, own[-1].KEYWORD_ONLY, default=SHARED_DEFAULTS[name], annotation=hint
        )
        for name, hint in SharedOptions.__annotations__.items()
    ]
    cast(Any, function).__signature__ = signature.replace(parameters=own + shared)
    shared_help = inspect.cleandoc(SharedOptions.__doc__ or "").partition("Args:")[2]
    own_help = inspect.cleandoc(function.__doc__ or "")
    function.__doc__ = own_help.replace("\n\nReturns:", f"{shared_help}\n\nReturns:")
    OPERATORS[function.__name__] = function
    return function


def run(name: str, df: FrameT, options: Mapping[str, Any], shared: SharedOptions) -> FrameT:
    call = Call(name, options, _checked(name, shared))
    if df is _NO_FRAME:
        return cast(FrameT, call)
    # First, because a Spark frame is an Arrow stream too: one that collects every row.
    if is_spark(df):
        from tarry.spark.batch import run_on_spark

        return cast(FrameT, run_on_spark(cast(Any, df), call))

    from tarry.frames import wrap
    from tarry.plan import Plan

    frame = wrap(df)
    return cast(FrameT, Plan.judge(frame, call).apply(frame))


def is_spark(df: object) -> bool:
    spark = sys.modules.get("pyspark.sql")
    return spark is not None and isinstance(df, spark.DataFrame)


def _checked(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    for unknown in given.keys() - SHARED_DEFAULTS.keys():
        known = list(inspect.signature(OPERATORS[name]).parameters)[1:]
        options = " or ".join(get_close_matches(unknown, known, n=1) or known)
        raise TarryError(f"{name} has no option {unknown!r}: did you mean {options}?")
    shared = SHARED_DEFAULTS | dict(given)
    choice("on_invalid", shared["on_invalid"], OnInvalid)
    if shared["time_unit"] is not None:
        choice("time_unit", shared["time_unit"], TimeUnit)
    return shared
