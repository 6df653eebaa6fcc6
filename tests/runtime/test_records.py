"""The store and the spool, and the records that both hold."""

import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from snn_fast.runtime import records
from snn_fast.runtime.spill import mapped_zeros, release
from snn_fast.runtime.spool import Spool
from snn_fast.runtime.store import Store

LARGE = np.arange(100_003.0)
VALUES = [
    None,
    np.empty((0, 3)),
    {"odd": np.arange(7, dtype=np.uint8), "large": LARGE, "text": "é" * 100},
    np.asfortranarray(LARGE[:90_000].reshape(300, 300)),
    LARGE[::3],
    [np.full(3, number) for number in range(1500)],  # more buffers than one write takes
]


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("in_memory", [0, 10_000, 1e9])
def test_values_come_back_as_private_copies(mapped, in_memory, tmp_path):
    store, spool = Store(tmp_path), Spool(tmp_path, in_memory)
    starts = store.save_each("values", VALUES)
    assert list(map(spool.append, VALUES)) == list(range(len(VALUES)))
    for load in (
        lambda n: store.load("values", starts[n], mapped),
        lambda n: spool.load(n, mapped),
    ):
        large = load(2)["large"]
        assert large.flags.aligned
        large[:] = 0
        for number, value in enumerate(VALUES):
            np.testing.assert_equal(load(number), value)
    assert os.listdir(tmp_path) == ["values"]


def test_writes_that_fall_short_are_carried_on(tmp_path, monkeypatch):
    def write_a_little(descriptor, segments, start):
        return os.pwrite(descriptor, b"".join(segments)[:9001], start)

    monkeypatch.setattr(records.os, "pwritev", write_a_little)
    Store(tmp_path).save("values", VALUES)
    np.testing.assert_equal(Store(tmp_path).load("values"), VALUES)


def test_arrays_are_written_and_mapped_without_a_copy(tmp_path):
    array, spool = np.ones(1 << 20), Spool(tmp_path)
    tracemalloc.start()
    total = spool.load(spool.append(array), mapped=True).sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == len(array)
    assert peak < array.nbytes / 4


def test_threads_share_a_spool_and_one_descriptor(tmp_path):
    before, spool = len(os.listdir("/dev/fd")), Spool(tmp_path)

    def add_and_load(value):
        number = spool.append(np.full(10_000 + value, value))
        return number, spool.load(number, mapped=True)

    with ThreadPoolExecutor(8) as pool:
        numbers, arrays = zip(*pool.map(add_and_load, range(200)), strict=True)
    assert sorted(numbers) == list(range(200))
    assert len(os.listdir("/dev/fd")) <= before + 1
    spool = None  # what was mapped outlives it
    for value, array in enumerate(arrays):
        assert np.array_equal(array, np.full(10_000 + value, value))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_reads_a_spool_and_cannot_spoil_it(tmp_path):
    spool = Spool(tmp_path, in_memory=0)
    spool.append(LARGE)
    if not (child := os.fork()):
        try:
            spool.append(-LARGE)
        except RuntimeError:
            os._exit(0 if np.array_equal(spool[0], LARGE) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert np.array_equal(spool[spool.append(2 * LARGE)], 2 * LARGE)


def test_releasing_a_memmap_frees_its_pages_and_keeps_its_values(tmp_path):
    array = mapped_zeros(tmp_path, (1 << 22,), np.int64)
    array[:] = 7
    before = psutil.Process().memory_info().rss
    release(array[5:][::2])
    assert before - psutil.Process().memory_info().rss > array.nbytes / 2
    assert isinstance(array, np.memmap)
    assert (array == 7).all()
    np.save(tmp_path / "x.npy", LARGE)
    changed = np.load(tmp_path / "x.npy", "c")
    changed[:] = 1
    release(changed)
    assert (changed == 1).all()
