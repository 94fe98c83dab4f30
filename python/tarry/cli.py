"""`tarry OPERATOR INPUT...`. Each operator's flags and help come from its Python function."""

import argparse
import inspect
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

import docstring_parser

import tarry
from tarry.errors import TarryError
from tarry.operators import OPERATORS, call_of
from tarry.options import Duration

# Options of `read` that are no operator's.
_READ_OPTIONS = ("dayfirst", "separator", "encoding")
# Options of `Fences`, by their flags. They are listed here because it is slow to import.
_FENCE_OPTIONS = {
    "fence_id_field": "id_field",
    "fence_radius": "radius",
    "fence_wkid": "wkid",
    "antimeridian": "antimeridian",
}
_METAVARS: dict[Any, str] = {float: "NUMBER", Duration: "SPAN", Duration | None: "SPAN"}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if arguments and arguments[0] in ("serve", "replay"):
            from tarry.service import commands

            return commands.main(arguments)
        options = vars(_parser().parse_args(arguments))
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"warning: {message}")
            _run(options.pop("operator"), options.pop("inputs"), options.pop("output"), options)
    except TarryError as error:
        _say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again as it closes the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _say(f"error: cannot print the result: {error.strerror or error}")
        return 2
    return 0


def _run(name: str, inputs: list[str], output: Path | None, options: dict[str, Any]) -> None:
    from tarry.files.formats import format_of
    from tarry.files.writing import write_delimited

    reading = {option: options.pop(option) for option in _READ_OPTIONS if option in options}
    escape = options.pop("escape")
    if options.get("track_id_field") in ([""], ["[]"]):
        options["track_id_field"] = []
    reading |= {field: options.get(field) for field in ("track_id_field", "time_field")}
    fencing = {own: options.pop(name) for name, own in _FENCE_OPTIONS.items() if name in options}
    if "fences" in options:
        options["fences"] = tarry.Fences(options["fences"], **fencing)
    if "queries" in options:
        has_range = not options.keys().isdisjoint({"radius", "width", "height"})
        path, are_fences = options["queries"], name == "range_count" and not has_range
        options["queries"] = (
            tarry.Fences(path, **fencing) if are_fences else _read_queries(path, reading)
        )
    # Refuse what can be refused before a long read.
    call_of(OPERATORS[name], options).refuse_stream_options()
    if output is not None:
        format_of(output)

    result = OPERATORS[name](tarry.read(inputs, backend="arrow", **reading), **options)
    if output is not None:
        tarry.write(result, output, escape=escape)
        return
    import pyarrow as pa

    try:
        write_delimited(result, sys.stdout.buffer, escape=escape)
    except pa.ArrowException as error:
        raise TarryError(f"cannot print the result ({error}): use -o FILE.parquet") from error
    sys.stdout.flush()


def _read_queries(path: str, reading: dict[str, Any]) -> Any:
    from tarry.files.formats import format_of

    try:
        format_of(Path(path))
    except TarryError:
        from tarry.fences.sources import read_vector_frame

        return read_vector_frame(path)
    return tarry.read(path, backend="arrow", **reading)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TarryError(f"{message}; see {self.prog} --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tarry", description=tarry.__doc__)
    parser.add_argument("--version", action="version", version=f"tarry {tarry.__version__}")
    commands = parser.add_subparsers(metavar="OPERATOR", required=True)
    docs = {f: docstring_parser.parse(f.__doc__ or "") for f in (tarry.read, *OPERATORS.values())}
    read_helps = {p.arg_name: p.description for p in docs[tarry.read].params}

    for name, function in OPERATORS.items():
        doc = docs[function]
        command = commands.add_parser(
            name.replace("_", "-"),
            aliases=[name] if "_" in name else [],
            help=doc.short_description,
            description=f"{doc.short_description} {doc.long_description or ''}",
        )
        command.set_defaults(operator=name)
        command.add_argument("inputs", nargs="+", metavar="INPUT", help="text or Parquet files")
        command.add_argument(
            "-o", "--output", type=Path, help="a file to write instead of printing"
        )
        # An option is described once, by the first operator of its module that has it.
        family = [d for f, d in reversed(docs.items()) if f.__module__ == function.__module__]
        helps = {p.arg_name: p.description for own in [*family, doc] for p in own.params}
        for parameter in list(inspect.signature(function).parameters.values())[1:]:
            _add_flag(command, parameter, helps[parameter.name])
        if "fences" in inspect.signature(function).parameters or name == "range_count":
            _add_fence_flags(
                command.add_argument_group("fences", argument_default=argparse.SUPPRESS)
            )
        files = command.add_argument_group("files")
        for option in _READ_OPTIONS:
            _add_flag(files, inspect.signature(tarry.read).parameters[option], read_helps[option])
        files.add_argument(
            "--no-escape",
            dest="escape",
            action="store_false",
            help="Write text as it is, even if a spreadsheet would run it as a formula.",
        )
    return parser


def _add_fence_flags(group: Any) -> None:
    group.add_argument("--fence-id-field", metavar="FIELD", help="The field that names each fence.")
    group.add_argument(
        "--fence-radius",
        type=_number_or_text,
        metavar="METRES",
        help="Metres, or the field that has them, by which each shape is grown.",
    )
    group.add_argument("--fence-wkid", metavar="WKID", help="The fences' EPSG code, or planar.")
    group.add_argument(
        "--antimeridian",
        action=argparse.BooleanOptionalAction,
        help="Whether wide edges go the short way round the world. Default: they do.",
    )


def _add_flag(parser: Any, parameter: inspect.Parameter, about: str | None) -> None:
    hint, default = parameter.annotation, parameter.default
    kinds = (hint,) if get_origin(hint) is Literal else get_args(hint) or (hint,)
    settings: dict[str, Any] = {
        "metavar": _METAVARS.get(hint, parameter.name.rpartition("_")[2].upper())
    }
    if bool in kinds:
        settings = {"action": argparse.BooleanOptionalAction}
    elif literals := [kind for kind in kinds if get_origin(kind) is Literal]:
        settings = {"choices": get_args(literals[0])}
    elif any(get_origin(kind) is Sequence for kind in kinds):
        settings["action"] = "append"
        about = f"{about} Repeat the flag for a list, and give '' for an empty one."
    elif any(get_origin(kind) is Mapping for kind in kinds):
        settings |= {"type": json.loads, "metavar": "JSON"}
    elif float in kinds or int in kinds:
        settings["type"] = _number_or_text
    if default is parameter.empty:
        settings["required"] = True
    elif default is not None and bool not in kinds:
        about = f"{about} Default: {default}."
    about = (about or "").replace("%", "%%")
    parser.add_argument(_flag(parameter.name), default=argparse.SUPPRESS, help=about, **settings)


def _number_or_text(text: str) -> int | float | str | None:
    if text.lower() == "none":
        return None
    numbers: tuple[Callable[[str], float], ...] = (int, float)
    for number in numbers:
        try:
            return number(text)
        except ValueError:
            continue
    return text


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _say(message: str) -> None:
    """One line, with options spelt as flags. Quoted names and values stay as they are."""
    options = {name for f in OPERATORS.values() for name in inspect.signature(f).parameters}
    flags = {name for name in options if "_" in name} | {"wkid", "dayfirst", *_FENCE_OPTIONS} - {
        "antimeridian"
    }
    if message.startswith(("error: fence ", "error: id_field", "error: radius is")):
        message = re.sub(r"\b(id_field|radius|wkid)\b", r"fence_\1", message)
    message = re.sub(r"(?<=set )(separator|encoding)\b", r"--\1", message)
    message = re.sub(r"'[^']*'|[\w./-]+", lambda m: _flag(m[0]) if m[0] in flags else m[0], message)
    print("tarry:", " ".join(message.split()), file=sys.stderr)
