"""Every form of X, through every estimator."""

import pickle

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from cases import grid

from snn_fast import SNN, SampledSNN, StreamingKMeans, StreamingKMedians

ESTIMATORS = {
    "snn": lambda: SNN(6, 2),
    "snn on disk": lambda: SNN(6, 2, memory_limit=20_000),
    "sampled": lambda: SampledSNN(6, 2, partition_size=150, random_state=0),
    "kmeans": lambda: StreamingKMeans(4, random_state=0),
    "kmedians": lambda: StreamingKMedians(4, random_state=0),
}
X = grid(np.random.default_rng(0), 400, 5, 5).astype(float)
X.flags.writeable = False


@pytest.fixture(params=ESTIMATORS)
def model(request):
    return ESTIMATORS[request.param]()


def reused_buffer():
    buffer = np.empty((50, 5))
    for buffer[:] in np.split(X, 8):
        yield buffer
        yield buffer[:0]


def test_every_source_and_layout_gives_the_same_labels(model, tmp_path):
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    np.save(tmp_path / "c.npy", X)
    np.save(tmp_path / "f.npy", np.asfortranarray(X, ">f4"))
    expected = model.fit_predict(X)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        sources = [
            *(X.astype(dtype) for dtype in ("f2", "f4", ">f8", "u1", "i8", "O", np.longdouble)),
            *(np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], unaligned, np.where(X, X, -0.0)),
            *(X.tolist(), list(X), pd.DataFrame(X, index=range(900, 500, -1)), np.ma.array(X)),
            *(tmp_path / "c.npy", str(tmp_path / "f.npy"), np.load(tmp_path / "c.npy", "r")),
            *(file.create_dataset("x", data=X), zarr.array(X), da.from_array(X, chunks=(70, 5))),
            *(reused_buffer, reused_buffer(), iter([X[:7].tolist(), X[7:].astype("f4")])),
        ]
        for number, source in enumerate(sources):
            assert np.array_equal(model.fit_predict(source), expected), number
            assert np.array_equal(pickle.loads(pickle.dumps(model)).labels_, expected), number


def test_a_copy_on_write_memmap_keeps_its_changes(model, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros_like(X))
    mapped = np.load(tmp_path / "x.npy", "c")
    mapped[:] = X
    assert np.array_equal(model.fit_predict(mapped), model.fit_predict(X))
    assert np.array_equal(mapped, X)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_a_bad_value_in_the_last_chunk_is_named(model, bad):
    spoilt = X.copy()
    spoilt[398, 3] = bad
    for source in (spoilt, iter(np.split(spoilt, 4))):
        with pytest.raises(ValueError, match="row 398"):
            model.fit(source)
    assert not hasattr(model, "labels_")


@pytest.mark.parametrize("name", ["snn on disk", "kmeans", "kmedians"])
@pytest.mark.parametrize(
    ("later", "message"), [(X[:-1], "changed"), (X.repeat(2, 0), "changed"), (X[:, 1:], "columns")]
)
def test_a_stream_that_changes(name, later, message):
    passes = iter([X])
    with pytest.raises(ValueError, match=message):
        ESTIMATORS[name]().fit(lambda: iter([next(passes, later)]))


def test_what_is_no_source(model, tmp_path):
    (tmp_path / "cut.npy").write_bytes(b"\x93NUMPY")
    for source, error in [
        (X[:0], ValueError), ([], ValueError), (iter([]), ValueError), ({1, 2}, TypeError),
        (None, TypeError), (iter(["a", "b"]), TypeError), (tmp_path / "cut.npy", ValueError),
        (tmp_path / "none.npy", FileNotFoundError),
    ]:  # fmt: skip
        with pytest.raises(error):
            model.fit(source)


def test_a_spooled_source_serves_predict_after_pickling():
    big = np.random.default_rng(0).normal(size=(80_000, 2))
    model = pickle.loads(pickle.dumps(SNN(10, 3).fit(iter(np.split(big, 10)))))
    assert np.array_equal(model.predict(big[-50:]), model.labels_[-50:])


def test_a_lazy_arrays_chunk_is_not_made_again_for_every_slice():
    made = []
    lazy = da.from_array(X, chunks=(200, 5)).map_blocks(lambda c: made.append(1) or c, meta=X[:0])
    model = SampledSNN(3, 1, partition_size=10, random_state=0, n_jobs=1)
    assert np.array_equal(model.fit_predict(lazy), model.fit_predict(X))
    assert len(made) <= 3
