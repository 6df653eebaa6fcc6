"""Peak memory against `memory_limit`, each job in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from snn_fast import SNN
from snn_fast.datasets import make_string_families, make_three_discs

MEASURE = """
import re, sys, warnings
from snn_fast import *

def status(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

warnings.simplefilter("ignore")
SNN().fit([[0.0] * 9, [1.0] * 9])  # so that the code is loaded
path, limit = sys.argv[1], int(sys.argv[2])
open("/proc/self/clear_refs", "w").write("5")  # resets the peak
before = status("VmRSS")
{job}
print(status("VmHWM") - before)
"""
LIMIT = 40_000_000


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    rng = np.random.default_rng(0)
    np.save(folder / "plane.npy", make_three_discs(500_000)[0])
    np.save(folder / "small.npy", make_three_discs(130_000)[0])
    np.save(folder / "wide.npy", rng.normal(size=(20_000, 4)) @ rng.normal(size=(4, 400)))
    (folder / "words.txt").write_text("\n".join(make_string_families(20_000, 500, 12)[0]))
    return folder


def peak_rise(job, path, limit):
    code = MEASURE.format(job=job)
    return int(subprocess.check_output([sys.executable, "-c", code, path, str(limit)]))


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="the peak cannot be reset")
@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("plane.npy", "SNN(memory_limit=limit).fit(path)"),
        ("plane.npy", "SNN(10, 3, memory_limit=limit).fit(path).predict([[1.0, 2]] * 999)"),
        ("plane.npy", "SNN(10, min_links=5, memory_limit=limit).fit(path)"),
        ("plane.npy", "SNN(10, 3, memory_limit=limit).fit(path).save(path + '.model')"),
        (
            "small.npy",
            "SNN(10, 3, memory_limit=limit).fit(path)",
        ),  # which only just stays in memory
        ("wide.npy", "SNN(10, 3, memory_limit=limit).fit(path).predict([[1.0] * 400] * 999)"),
        ("wide.npy", "StreamingKMeans(20, max_iter=3, memory_limit=limit).fit(path)"),
        ("words.txt", "SNN(metric='levenshtein', memory_limit=limit).fit(path)"),
    ],
)
def test_the_peak_stays_within_the_limit(name, job, files):
    assert peak_rise(job, files / name, LIMIT) <= LIMIT or "ASAN_OPTIONS" in os.environ


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="the peak cannot be reset")
def test_a_plane_takes_little_memory_with_no_limit(files):
    rise = peak_rise("SNN().fit(path)", files / "plane.npy", LIMIT)
    assert rise < 160_000_000 or "ASAN_OPTIONS" in os.environ


def test_a_plane_needs_no_scratch_where_memory_would_do(files, tmp_path):
    (tmp_path / "file").touch()
    assert SNN(scratch_dir=tmp_path / "file").fit(np.load(files / "plane.npy")).n_clusters_ == 3


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="the peak cannot be reset")
def test_those_jobs_need_the_limit(files):
    assert peak_rise("SNN(10, 3).fit(path)", files / "plane.npy", LIMIT) > LIMIT


def test_a_radius_that_covers_everything_is_refused_and_a_small_one_is_not():
    X = np.random.default_rng(0).random((20_000, 2))
    model = SNN(20_000, 0, max_distance=2, min_links=9, memory_limit="250MB")
    with pytest.raises(MemoryError, match="lower max_distance"):
        model.fit(X)
    expected = SNN(100, 0, max_distance=0.01, min_links=9).fit_predict(X)
    assert np.array_equal(model.set_params(max_distance=0.01).fit_predict(X), expected)
    repeats = X[np.random.default_rng(0).integers(300, size=200_000)]
    assert model.set_params(max_distance=2).fit(repeats).n_clusters_ == 1
