"""Locks that a fork waits for. A child would otherwise inherit one held by a thread it lacks."""

import os
from itertools import count
from threading import RLock, local
from typing import Literal, TypeAlias, get_args
from weakref import WeakValueDictionary

# A thread that holds locks of both kinds took them in this order.
Owner: TypeAlias = Literal["stream", "gear"]

_LOCKS: "dict[str, WeakValueDictionary[int, RLock]]" = {
    owner: WeakValueDictionary() for owner in get_args(Owner)
}
_NUMBERS = count()
_FORKING = local()


def new_lock(owner: Owner) -> "RLock":
    lock = _LOCKS[owner][next(_NUMBERS)] = RLock()
    return lock


def _take_all() -> None:
    _FORKING.held = []
    for locks in _LOCKS.values():
        for reference in locks.valuerefs():
            if (lock := reference()) is not None:
                lock.acquire()
                _FORKING.held.append(lock)


def _release_all() -> None:
    while _FORKING.held:
        _FORKING.held.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
