"""Every Python snippet of the manual runs; those of one page share their variables."""

import html
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if SNIPPET.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {"__name__": "snippet"}
    for snippet in SNIPPET.findall(page.read_text("utf-8")):
        exec(compile(snippet, page.name, "exec"), variables)
    assert len(variables) > 2


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_examples(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    runpy.run_path(script)
    assert (tmp_path / f"{script.stem}.png").exists()


def test_the_built_site_holds_every_listing_picture_and_name(tmp_path):
    pytest.importorskip("mkdocstrings")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "-d", tmp_path], cwd=ROOT, check=True)

    def text_of(page):
        return html.unescape(re.sub("<[^>]*>", "", (tmp_path / page / "index.html").read_text("utf-8")))

    for script in ROOT.glob("examples/*.py"):
        assert script.read_text("utf-8").strip() in text_of("examples")
        assert (tmp_path / "images" / f"{script.stem}.png").exists()
    reference = text_of("api")
    for name in re.findall(r"^[\w .]*\.(\w+)\(", (ROOT / "tests/public_api.txt").read_text(), re.MULTILINE):
        assert name in reference
