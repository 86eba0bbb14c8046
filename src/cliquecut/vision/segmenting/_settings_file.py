"""The JSON file of `cliquecut fit`."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import cliquecut as cc
from cliquecut._files import replacing
from cliquecut.vision._class_tables import text_of
from cliquecut.vision.segmenting._scene import Settings

_FORMAT, _VERSION = "cliquecut settings", 1
_WEIGHTS = ("smoothness", "colour", "superpixels", "strength", "separation")
READING = ("class_axis", "kind", "spacing", "stretch")


class Fitted(NamedTuple):
    keywords: dict[str, Any]  # of `segment`
    classes: list[str] | None


def write_settings(path: Path, fitted: Fitted) -> None:
    """A key a line. JSON has no infinity, so a forbidden pair costs null."""
    content = {"format": _FORMAT, "version": _VERSION, **fitted.keywords, "classes": fitted.classes}
    if (cost := content.pop("cooccurrence", None)) is not None:
        rows = [
            [None if value == math.inf else value for value in row]
            for row in [*cost.pairs.tolist(), cost.singles.tolist()]
        ]
        content["cooccurrence"] = {"pairs": rows[:-1], "singles": rows[-1]}
    lines = [
        f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items() if value is not None
    ]
    with replacing(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def read_settings(path: Path) -> Fitted:
    try:
        return _parsed(json.loads(text_of(path)))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"{path} holds no settings from 'cliquecut fit': {error}") from None


def _parsed(content: Any) -> Fitted:
    if not isinstance(content, dict) or content.pop("format", None) != _FORMAT:
        raise ValueError(f'expected "format": "{_FORMAT}"')
    if (version := content.pop("version", None)) != _VERSION:
        raise ValueError(f"its version is {version}, and this cliquecut reads {_VERSION}")
    classes = content.pop("classes", None)
    if classes is not None and not (isinstance(classes, list) and all(isinstance(c, str) for c in classes)):
        raise ValueError("classes must be a list of names")
    if unknown := content.keys() - {*_WEIGHTS, *READING, "cooccurrence"}:
        raise ValueError(f"{min(unknown)!r} is no setting")
    if cost := content.get("cooccurrence"):
        rows = [
            [math.inf if value is None else value for value in row]
            for row in [*cost["pairs"], cost["singles"]]
        ]
        content["cooccurrence"] = cc.Cooccurrence(rows[:-1], rows[-1])
    Settings(**{key: value for key, value in content.items() if key not in READING})  # checks them
    return Fitted(content, classes)
