"""What the OwnTracks and OsmAnd apps send, as rows."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tarry.errors import TarryError
from tarry.service.inputs.fixes import ID, TIME, X, Y

_KILOMETRES_AN_HOUR = 1 / 3.6


def is_owntracks(document: Any) -> bool:
    return isinstance(document, dict) and "_type" in document


def owntracks_row(message: Mapping[str, Any], track: str | None) -> dict[str, Any] | None:
    """None for a message that is no location. Its track is `track`, else its topic's."""
    if message["_type"] == "encrypted":
        raise TarryError("the message is encrypted: clear the app's encryption key, and use TLS")
    if message["_type"] != "location":
        return None
    if track is None and isinstance(topic := message.get("topic"), str):
        track = owntracks_track(topic)
    speed = message.get("vel")
    return {
        ID: track or message.get("tid"),
        TIME: message.get("tst"),
        X: message.get("lon"),
        Y: message.get("lat"),
        "accuracy": message.get("acc"),
        "speed": speed * _KILOMETRES_AN_HOUR if isinstance(speed, int | float) else None,
        "bearing": message.get("cog"),
        "altitude": message.get("alt"),
        "battery": message.get("batt"),
    }


def owntracks_track(topic: str) -> str:
    return topic.removeprefix("owntracks/")


def osmand_row(parameters: Mapping[str, str]) -> dict[str, Any]:
    row: dict[str, Any] = {name: _number(text) for name, text in parameters.items()}
    track = parameters.get("id") or parameters.get("deviceid")
    if not (track and {X, Y, TIME} <= row.keys()):
        raise TarryError(
            "OsmAnd's address needs id, lat, lon and timestamp: set it to "
            "/osmand?id=NAME&lat={0}&lon={1}&timestamp={2}"
        )
    return {n: v for n, v in row.items() if n not in ("id", "deviceid", "token")} | {ID: track}


def _number(text: str) -> float | str | None:
    with suppress(ValueError):
        return float(text)
    return text or None
