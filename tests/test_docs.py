"""The examples in the manual and in the docstrings."""

import doctest
import sys
from pathlib import Path

import matplotlib
import pytest

import snn_fast

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in (ROOT / "README.rst", *sorted(ROOT.glob("docs/*.rst")))
    if ">>>" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed


@pytest.mark.parametrize(
    "name", ["SNN", "MVPTree", "neighbor_table", "StreamingKMeans", "StreamingKMedians"]
)
def test_docstrings(name):
    failed, attempted = doctest.testmod(sys.modules[getattr(snn_fast, name).__module__])
    assert (failed, attempted > 0) == (0, True)
