"""Sends a task's function so that each worker unpacks it once, and keeps the indexes it builds."""

import pickle
import uuid
from collections.abc import Callable
from typing import Any, TypeVar, cast

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

_MOST_KEPT = 4
_received: dict[str, Any] = {}


def once_per_worker(function: FunctionT) -> FunctionT:
    return cast(FunctionT, _Sent(function))


class _Sent:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.token = function, uuid.uuid4().hex
        # Now, since Spark Connect would pickle it at each action, when fences may have changed.
        self.payload = pickle.dumps(function)
        # Spark looks at a function's parameters.
        self.__wrapped__ = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, (self.token, self.payload)


def _receive(token: str, payload: bytes) -> Any:
    if token not in _received:
        for oldest in list(_received)[: -_MOST_KEPT + 1]:
            del _received[oldest]
        _received[token] = pickle.loads(payload)
    return _received[token]
