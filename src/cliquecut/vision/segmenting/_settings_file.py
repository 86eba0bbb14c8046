"""The JSON file that `cliquecut fit` writes and `cliquecut segment` reads.

JSON has no infinity, so null stands for the cost of a forbidden class or pair.

Version 2 adds the dense kernel, and version 3 the codes of classes. Settings are written in the lowest
version that holds them, so that older releases read them too.
"""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import cliquecut as cc
from cliquecut._checks import integer
from cliquecut._files import replacing
from cliquecut.vision.files._spreadsheets import read_text
from cliquecut.vision.segmenting._scene import Settings

_FORMAT = "cliquecut settings"
_VERSIONS = (1, 2, 3)
_DENSE_KEYS = ("dense", "reach")
_WEIGHTS = ("smoothness", "colour", "superpixels", "strength", "separation", *_DENSE_KEYS)
# The keywords of `segment` that say how to read its arrays.
INPUT_OPTIONS = ("class_axis", "kind", "spacing", "stretch")


class StoredSettings(NamedTuple):
    """Keywords of `segment`, and the classes' names and codes in label order if they are known."""

    keywords: dict[str, Any]
    classes: list[str] | None
    codes: list[int] | None = None


def write_settings(path: Path, settings: StoredSettings) -> None:
    """Write the settings with one key on each line, leaving out those that are None."""
    content = {"format": _FORMAT, "version": 2, **settings.keywords, "classes": settings.classes}
    if not content.get("dense"):
        content = {key: value for key, value in content.items() if key not in _DENSE_KEYS} | {"version": 1}
    if settings.codes is not None and settings.codes != list(range(len(settings.codes))):
        content |= {"version": 3, "codes": settings.codes}
    cost = content.pop("cooccurrence", None)
    if cost is not None:
        content["cooccurrence"] = {
            "pairs": [_inf_to_null(row) for row in cost.pairs.tolist()],
            "singles": _inf_to_null(cost.singles.tolist()),
        }
    lines = [
        f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items() if value is not None
    ]
    with replacing(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def read_settings(path: Path) -> StoredSettings:
    """Read and check a file of settings."""
    try:
        return _parse(json.loads(read_text(path)))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"{path} holds no settings from 'cliquecut fit': {error}") from None


def _parse(content: Any) -> StoredSettings:
    if not isinstance(content, dict) or content.pop("format", None) != _FORMAT:
        raise ValueError(f'expected "format": "{_FORMAT}"')
    version = content.pop("version", None)
    if version not in _VERSIONS:
        raise ValueError(f"its version is {version}, and this cliquecut reads up to {_VERSIONS[-1]}")
    classes = content.pop("classes", None)
    if classes is not None and not (isinstance(classes, list) and all(isinstance(c, str) for c in classes)):
        raise ValueError("classes must be a list of names")
    codes = content.pop("codes", None)
    if codes is not None:
        distinct = {integer("a code", code, minimum=0) for code in codes}
        if len(distinct) != len(codes) or len(codes) != len(classes or codes):
            raise ValueError("codes must hold a different number for each class")
    unknown = content.keys() - {*_WEIGHTS, *INPUT_OPTIONS, "cooccurrence"}
    if unknown:
        raise ValueError(f"{min(unknown)!r} is no setting")
    cost = content.get("cooccurrence")
    if cost:
        pairs = [_null_to_inf(row) for row in cost["pairs"]]
        content["cooccurrence"] = cc.Cooccurrence(pairs, _null_to_inf(cost["singles"]))
    Settings(**{key: value for key, value in content.items() if key not in INPUT_OPTIONS})  # checks them
    return StoredSettings(content, classes, codes)


def _inf_to_null(costs: list[float]) -> list[float | None]:
    return [None if cost == math.inf else cost for cost in costs]


def _null_to_inf(costs: list[float | None]) -> list[float]:
    return [math.inf if cost is None else cost for cost in costs]
