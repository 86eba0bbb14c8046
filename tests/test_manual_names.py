"""Every file, folder and test that the manual names exists, and so does every page that the source names."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "src" / "cliquecut"
# The changelog may name what a release has removed.
PAGES = sorted({*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")} - {ROOT / "docs" / "changelog.md"})
# A path of the project has a folder in it. A bare name such as `scores.npy` is the reader's own file.
FOLDERS = {path.name for base in (ROOT, PACKAGE) for path in base.iterdir() if path.is_dir()} | {"src"}
PATH = re.compile(r"(?<![\w/.:-])((?:[\w.-]+/)+(?:[\w.-]*\w)?)(?:::(\w+))?")
TESTS = {
    path: set(re.findall(r"^def (test_\w+)", path.read_text("utf-8"), re.MULTILINE))
    for path in ROOT.glob("tests/**/test_*.py")
}


def missing_from(text):
    for name, test in PATH.findall(text):
        is_ours = name.split("/")[0] in FOLDERS - {".venv", "site"} or name.endswith(".py")
        if is_ours and "NAME" not in name and not any((base / name).exists() for base in (ROOT, PACKAGE)):
            yield name
        elif test and test not in TESTS.get(ROOT / name, ()):
            yield f"{name}::{test}"
    for name in re.findall(r"`(_\w+\.py)`", text):
        if not any(PACKAGE.rglob(name)):
            yield name
    for test in re.findall(r"`(test_\w+)`", text):
        if not any(test in tests for tests in TESTS.values()):
            yield test


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_what_a_page_names_exists(page):
    assert list(missing_from(page.read_text("utf-8"))) == []


def test_the_pages_that_the_source_names_exist():
    for path in PACKAGE.rglob("*.py"):
        for page in re.findall(r"\bdocs/[\w-]+\.md", path.read_text("utf-8")):
            assert (ROOT / page).exists(), path


def test_wrong_names_are_noticed():
    wrong = ["flow/_gone.py", "moves/gone/", "_gone.py", "test_gone", "tests/test_jit.py::test_gone"]
    right = ["flow/_cut.py", "tests/", "_cut.py", "test_wrong_names_are_noticed", "scans/a.nii", "λ/ρ"]
    assert sorted(missing_from(" ".join(f"`{name}`" for name in wrong + right))) == sorted(wrong)
