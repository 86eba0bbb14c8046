"""Rules that keep the source readable."""

import ast
from collections import defaultdict
from pathlib import Path

import cliquecut as cc

PACKAGE = Path(cc.__file__).parent


def definitions(kind):
    """Each definition of a kind in the package, with its file."""
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, kind):
                yield path.relative_to(PACKAGE).as_posix(), node


def test_every_kernel_has_a_docstring():
    kernels = [
        (path, node)
        for path, node in definitions(ast.FunctionDef)
        if "kernel" in map(ast.unparse, node.decorator_list)
    ]
    assert kernels
    assert [f"{path}: {node.name}" for path, node in kernels if not ast.get_docstring(node)] == []


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path, node in definitions(ast.ClassDef):
        places[node.name.lstrip("_")].append(path)
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
