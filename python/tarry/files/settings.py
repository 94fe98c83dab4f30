"""The options of `read`, checked, as each format's reader takes them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tarry.errors import TarryError
from tarry.inputs.names import is_id, mentioning, plain


def _are_names(values: object) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(name, str) for name in values)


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
        if names is not None and not (_are_names(names) and names):
            raise TarryError(f"columns must be a list of names, not {names!r}")
        if not _are_names(self.ids):
            raise TarryError(f"track_id_field must be a name or a list of them, not {self.ids!r}")
        for option in ("encoding", "layer", "time_field"):
            value = getattr(self, option)
            if not isinstance(value, str) and (value is not None or option == "encoding"):
                raise TarryError(f"{option} must be text, not {value!r}")
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError) as error:
            raise TarryError(
                f"encoding {self.encoding!r} is not known: try 'utf-8' or 'cp1252'"
            ) from error

    def is_id(self, name: str) -> bool:
        return is_id(name) or plain(name) in map(plain, self.ids)

    def is_time(self, name: str) -> bool:
        return bool(mentioning("time", [name])) or plain(name) == plain(self.time_field or "time")
