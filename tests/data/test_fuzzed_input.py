"""Mutated files give a result or a ValueError. SNN_FAST_FUZZ sets the tries for each format."""

import os

import numpy as np
import pytest
from cases import case
from sklearn.neighbors import kneighbors_graph

from snn_fast import SNN, NeighborTable, neighbor_table

SAMPLES = {
    "a.fps": b"#FPS1\n#num_bits=12\n" + b"ff01\tone\n0a03\ttwo\textra\n" * 3,
    "a.fasta": b">one x\nACGT\nAC\n;note\n>two\nacgu\n\n>three\nTT\n",
    "a.fastq": b"@one x\nACGT\n+\nIIII\n@two\nAC\nGU\n+two\n@III\n",
    "a.csv": b"Title\n\nid;day;price;town\n"
    + b'1;25/04/21 9:05;1,5 kg;"a;b"\n2;3/5/21;2 kg;OSLO\n3;;NA;oslo\n' * 2
    + b"Total;;7;\n",
    "a.jsonl": b'{"a": 1.5, "b": {"c": "x"}, "d": "2020-01-01"}\n' * 3,
}
METRICS = {"a.fps": "tanimoto", "a.csv": "gower", "a.jsonl": "gower"}


def mutated(rng, content):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        start, other = rng.integers(len(content) + 1, size=2)
        piece = [rng.bytes(1), content[other : other + 6], b"", b"\xff\xff\xff\x7f"][
            rng.integers(4)
        ]
        content[start : start + (len(piece) if rng.random() < 0.6 else rng.integers(5))] = piece
    return bytes(content)


def try_mutations(write, use):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(int(os.environ.get("SNN_FAST_FUZZ", 300))):
        write(rng)
        try:
            use()
            outcomes.add("read")
        except ValueError:
            outcomes.add("refused")
    return outcomes


@pytest.mark.parametrize("name", SAMPLES)
def test_text_formats(name, tmp_path):
    path, model = tmp_path / name, SNN(metric=METRICS.get(name, "levenshtein"))
    outcomes = try_mutations(
        lambda rng: path.write_bytes(mutated(rng, SAMPLES[name])), lambda: model.fit(path)
    )
    assert outcomes == {"read", "refused"}


def test_saved_tables(tmp_path):
    path = tmp_path / "table.npz"
    neighbor_table(case("grid", 30)[0], 3).save(path)
    whole = path.read_bytes()
    with np.load(path) as archive:
        members = dict(archive)

    def write(rng):
        """Half of the time the archive's checksums are made good, so the table's checks are met."""
        if rng.random() < 0.5:
            path.write_bytes(mutated(rng, whole))
            return
        name = rng.choice(list(members))
        content, dtype = mutated(rng, members[name].tobytes()), members[name].dtype
        np.savez(
            path, **members | {name: np.frombuffer(content, dtype, len(content) // dtype.itemsize)}
        )

    def use():
        table = NeighborTable.load(path)
        return SNN().fit(table), SNN(2, min_links=2).fit(table), table.sweep(), table.graph()

    assert try_mutations(write, use) == {"read", "refused"}


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_precomputed_graphs(layout):
    whole = kneighbors_graph(case("plane", 40)[0], 4, mode="distance").asformat(layout)
    graphs = []

    def write(rng):
        graphs[:] = [whole.copy()]
        names = ["data", *(("row", "col") if layout == "coo" else ("indices", "indptr"))]
        array = getattr(graphs[0], rng.choice(names))
        array[rng.integers(len(array))] = rng.choice([-1, 0, 7, 39, 40, 10**9])

    def use():
        return SNN(3, 1, metric="precomputed").fit(graphs[0])

    assert try_mutations(write, use) == {"read", "refused"}
