"""Optional packages: where they are imported, and what is said without them. See also small_install.py."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest

import cliquecut as cc
from cliquecut._extras import EXTRAS, optional_import
from cliquecut.cli import main

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
REQUIRED = {"cliquecut", "llvmlite", "numba", "numpy", "platformdirs", "psutil", "scipy"}
# Where a module may be imported bare, since it was checked on the way in or has a stand-in.
CHECKED = {"cli": {"rich", "typer"}, "blocks": {"dask", "distributed", "zarr"}, "programs": {"highspy"}}


def packages_of(extra):
    for requirement in PROJECT["optional-dependencies"][extra]:
        name, others = re.match(r"([\w-]+)(?:\[(.*)\])?", requirement).groups()
        if name == "cliquecut":
            yield from (package for other in others.split(",") for package in packages_of(other))
        else:
            yield name.lower()


def bare_imports(node):
    """Yield the modules that are imported outside `optional_import` and `TYPE_CHECKING`."""
    if isinstance(node, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield node.module.partition(".")[0]
    guard = node.items[0] if isinstance(node, ast.With) else node.test if isinstance(node, ast.If) else None
    if guard is None or ast.unparse(guard) not in ("optional_import()", "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from bare_imports(child)


def test_the_version_is_that_of_the_project():
    assert cc.__version__ == PROJECT["version"]


def test_each_extra_brings_the_modules_that_name_it():
    distributions = packages_distributions() | {"distributed": ["dask"]}
    for module, extra in EXTRAS.items():
        assert distributions[module][0].lower() in packages_of(extra)
    for extra in PROJECT["optional-dependencies"]:
        assert set(packages_of(extra)) <= set(packages_of("all"))


def test_no_optional_package_is_imported_bare():
    for path in ROOT.glob("src/**/*.py"):
        allowed = REQUIRED | sys.stdlib_module_names | CHECKED.get(path.parent.name, set())
        assert set(bare_imports(ast.parse(path.read_bytes()))) <= allowed, path


def test_another_missing_module_is_not_blamed_on_an_extra():
    with pytest.raises(ModuleNotFoundError, match="No module named"), optional_import():
        import cliquecut_has_no_such_module  # noqa: F401


@pytest.mark.parametrize(
    ("module", "line"),
    [
        ("PIL", "segment empty.png -o out.npy"),
        ("tifffile", "segment empty.tif -o out.npy"),
        ("nibabel", "segment empty.nii -o out.npy"),
        ("nrrd", "segment scores.npy -o out.nrrd"),
        ("SimpleITK", "denoise empty.mha --sigma 9 -o out.npy"),
        ("h5py", "solve empty.h5"),
        ("matplotlib", "segment scores.npy -o out.npy --overlay out.png"),
    ],
)
def test_a_command_names_the_missing_extra_in_one_line(module, line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("scores.npy", np.full((8, 8, 2), 0.5))
    Path(line.split()[1]).touch()
    monkeypatch.setitem(sys.modules, module, None)
    assert main(line.split()) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert f'pip install ".[{EXTRAS[module]}]"' in message
    assert "cannot be read" not in message
    assert not list(tmp_path.glob("out.*"))
