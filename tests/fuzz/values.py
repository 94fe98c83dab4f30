"""Odd values, and small changes to sound ones."""

from copy import deepcopy
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd

NUMBERS = [
    *(0, 1, -1, 2, 61, 90, 180, -180, 360, 2**31 - 1, 2**32, 2**63 - 1, -(2**63), 2**64 - 1),
    *(0.5, -0.0, 1e-9, 5e-324, 1e11, 1e18, 9e99, 1e308, np.nan, np.inf, -np.inf),
]
ODD = [
    *NUMBERS,
    *(None, True, False, pd.NA, pd.NaT, 10**400, 1j, Decimal("1.5"), Fraction(1, 3), object()),
    *("", " ", "x", "t", "uid", "planar", "1ns", "500w", "9" * 90 + "w", "\0", "\ud800", "é" * 300),
    *(b"", b"\xff", [], [[]], [None], ["x", "x"], [1, "a"], (), (1, 2), {}, {"a": 1}, {1: 2}, {1}),
    *(np.int8(3), np.uint64(7), np.float32(2.5), np.True_, np.array(2), np.arange(3), np.str_("y")),
    *(np.timedelta64("NaT"), np.timedelta64(3, "M"), np.timedelta64(2, "m"), np.datetime64("NaT")),
    *(timedelta.max, timedelta(-1), pd.Timedelta(1), pd.Series([1, 2]), date(2024, 1, 1)),
    *(datetime.min, datetime.max, datetime(2024, 1, 1, tzinfo=UTC), np.datetime64(1, "as")),
]
_PIECES = [
    *"0123456789-+.:,TZ eE()[]{}\"'\\/\0\n\ud800٣²µK",
    "nan",
    "inf",
    "9" * 30,
    "1e999",
    "null",
]


def odd(random):
    return deepcopy(random.choice(ODD))


def mostly(random, sound, share=0.85):
    return random.choice(sound) if random.random() < share else odd(random)


def changed_text(random, text):
    for _ in range(random.randrange(3)):
        at = random.randint(0, len(text))
        text = text[:at] + random.choice(["", *_PIECES]) + text[at + random.choice([0, 1, 1, 5]) :]
    return text


def changed_bytes(random, data):
    at = random.randrange(len(data) or 1)
    new = random.choice([b"", b"\0", b"\1", b"\x7f", b"\xff" * 8, b"\xff" * 8 + b"\1", None, None])
    new = random.randbytes(1) if new is None else new
    return data[:at] + new + data[at + random.choice([len(new), len(new), 1, len(data)]) :]


def changed_tree(random, tree, leaves=ODD):
    """A copy of nested lists and dicts, with one part replaced or left out."""
    if not isinstance(tree, list | dict) or not tree or random.random() < 0.1:
        return deepcopy(random.choice(leaves))
    tree = tree.copy()
    key = random.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if random.random() < 0.1:
        del tree[key]
    else:
        tree[key] = changed_tree(random, tree[key], leaves)
    return tree
