"""Every snippet of the manual runs. Those of one page share their variables and their folder."""

import html
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import manual_files
import pytest

from cliquecut.cli import main

ROOT = Path(__file__).parent.parent
SNIPPET = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    if SNIPPET.search(page.read_text("utf-8"))
]


def run_commands(script):
    """Run the calls of `cliquecut`. The other lines install and test, which `.ci/run` does itself."""
    for line in script.replace("\\\n", " ").splitlines():
        if line.startswith("cliquecut "):
            assert main(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    if write_files := getattr(manual_files, page.stem.replace("-", "_"), None):
        write_files()
    variables = {"__name__": "snippet"}
    for language, snippet in SNIPPET.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(snippet, page.name, "exec"), variables)
        else:
            run_commands(snippet)
    assert len(variables) > 2 or "```python" not in page.read_text("utf-8")


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_examples(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    runpy.run_path(script)
    assert (tmp_path / f"{script.stem}.png").exists()


def test_the_page_of_commands_is_up_to_date():
    generator = runpy.run_path(ROOT / "docs/make_commands.py")
    assert generator["PAGE"].read_text("utf-8") == generator["page"](), "run: python docs/make_commands.py"


def test_the_built_site_holds_every_example_picture_and_name(tmp_path):
    pytest.importorskip("mkdocstrings")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "-d", tmp_path], cwd=ROOT, check=True)

    def text_of(page):
        return html.unescape(re.sub("<[^>]*>", "", (tmp_path / page / "index.html").read_text("utf-8")))

    for script in ROOT.glob("examples/*.py"):
        assert script.name in text_of("examples")
        assert (tmp_path / "images" / f"{script.stem}.png").exists()
    reference = text_of("api")
    for name in re.findall(r"^[\w .]*\.(\w+)\(", (ROOT / "tests/public_api.txt").read_text(), re.MULTILINE):
        assert name in reference
