"""The options of `read`, checked, as each format's reader takes them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tarry.errors import TarryError
from tarry.inputs.names import is_id, mentioning, plain


@dataclass(frozen=True)
class Settings:
    columns: Sequence[str] | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    escape: bool = True
    layer: str | None = None
    ids: Sequence[str] = ()
    time_field: str | None = None

    def __post_init__(self) -> None:
        mark, names = self.separator, self.columns
        if mark is not None and not (isinstance(mark, str) and len(mark) == 1 and mark.isascii()):
            raise TarryError(f"separator must be one character, not {mark!r}")
        if names is not None and not (names and all(isinstance(name, str) for name in names)):
            raise TarryError(f"columns must be a list of names, not {names!r}")

    def is_id(self, name: str) -> bool:
        return is_id(name) or plain(name) in map(plain, self.ids)

    def is_time(self, name: str) -> bool:
        return bool(mentioning("time", [name])) or plain(name) == plain(self.time_field or "time")
