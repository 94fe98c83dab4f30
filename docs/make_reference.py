"""Writes reference.md from the docstrings: `uv run --extra all python docs/make_reference.py`."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import docstring_parser
import tarry
from tarry.cli.flags import option_helps
from tarry.maps import Map
from tarry.operators import OPERATORS
from tarry.options import INPUT_DEFAULTS, InputOptions

PAGE = Path(__file__).with_name("reference.md")


def reference() -> str:
    public = {name: getattr(tarry, name) for name in tarry.__all__ if not name.startswith("_")}
    others = {name: own for name, own in public.items() if name not in OPERATORS}
    classes = {name: own for name, own in others.items() if inspect.isclass(own)}
    errors = {name: own for name, own in classes.items() if issubclass(own, Exception)}
    sections = {
        "Operators": dict(OPERATORS),
        "Functions": {name: own for name, own in others.items() if name not in classes},
        "Classes": {n: own for n, own in classes.items() if n not in errors} | {"maps.Map": Map},
        **{f"Module {name}": _members(name) for name in dir(tarry) if name not in tarry.__all__},
        "Errors and warnings": errors,
    }
    lines = [
        "# API reference",
        "Made from the docstrings by `docs/make_reference.py`.",
        *(f"**{title}:** {', '.join(map(_link, own))}" for title, own in sections.items()),
        "## Options of every operator",
        _table({p.arg_name: p.description for p in _doc(InputOptions).params}),
    ]
    for title, entries in sections.items():
        lines.append(f"## {title}")
        for name, own in entries.items():
            lines += [f"### {name}", *_entry(f"tarry.{name}", own)]
            for method, function in _methods(own):
                lines += [f"#### {name}.{method}", *_entry(method, function)]
    return "\n\n".join(filter(None, lines)) + "\n"


def _members(name: str) -> dict[str, Any]:
    module = import_module(f"tarry.{name}")
    return {f"{name}.{member}": getattr(module, member) for member in module.__all__}


def _methods(own: Any) -> Iterator[tuple[str, Any]]:
    """Those that the manual speaks of. The rest serve the operators."""
    pages = [
        page for page in PAGE.parent.glob("*.md") if page.stem not in ("reference", "snapshots")
    ]
    manual = "".join(page.read_text("utf-8") for page in pages)
    for name in dir(own) if inspect.isclass(own) and not issubclass(own, Exception) else ():
        is_told = re.search(rf"[`.]{name}[`(]", manual)
        if not name.startswith("_") and is_told and getattr(own, name).__doc__:
            yield name, getattr(own, name)


def _entry(name: str, own: Any) -> Iterator[str]:
    doc, is_operator = _doc(own), own in OPERATORS.values()
    helps = {p.arg_name: p.description for p in doc.params}
    is_error = inspect.isclass(own) and issubclass(own, Exception)
    if callable(own) and not is_error and own is not Map:
        hidden = {"self", *(INPUT_DEFAULTS if is_operator else ())}
        parameters = [
            parameter.replace(annotation=parameter.empty)
            for parameter in inspect.signature(own).parameters.values()
            if parameter.name not in hidden
        ]
        yield f"```py\n{name}{inspect.Signature(parameters)}\n```"
        if is_operator:
            helps = {p.name: option_helps(own).get(p.name) for p in parameters}
    yield from filter(None, (doc.short_description, doc.long_description))
    yield _table(helps)
    if doc.returns:
        yield f"**Returns:** {doc.returns.description}"
    for example in doc.examples:
        yield f"```pycon\n{example.description}\n```"


def _doc(own: Any) -> docstring_parser.Docstring:
    text = inspect.cleandoc(own.__doc__ or "")
    if ">>>" in text and "Example:" not in text:
        words, mark, code = text.partition(">>>")
        text = f"{words}Example:\n    " + (mark + code).replace("\n", "\n    ")
    return docstring_parser.parse(text, docstring_parser.DocstringStyle.GOOGLE)


def _table(helps: dict[str, str | None]) -> str:
    rows = [f"| `{name}` | {' '.join((about or '').split())} |" for name, about in helps.items()]
    return "\n".join(["| argument | meaning |", "|---|---|", *rows]) if rows else ""


def _link(name: str) -> str:
    return f"[`{name}`](#{name.lower().replace('.', '')})"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
