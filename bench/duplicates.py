"""Near-duplicates against the specialists: the whole job, from Python's lists to labels."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import numpy as np
import simulated
from racing import Case, Race, report
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from snn_fast import SNN, StreamingKMedians

MOSES = "molecules/moses_morgan2_2048"


def components(rows: Any, columns: Any, n: int) -> Any:
    pairs = coo_array((np.ones(len(rows), bool), (rows, columns)), (n, n))
    return connected_components(pairs, directed=False)[1]


def count_groups(ours: Any, theirs: Any) -> str:
    counts = [labels.max() + 1 + np.count_nonzero(labels < 0) for labels in (ours, theirs)]
    return "{:,} groups against {:,}".format(*counts)


def race(X: Any, peers: dict[str, Any], **options: Any) -> Race:
    return Race(lambda: SNN(**options).fit_predict(X), peers, count_groups)


def edits(make: Callable[[], list[str]], most: int, has_repeats: bool = False) -> Race:
    import symscan

    X = make()

    def peer(strings: list[str]) -> Any:
        rows, columns, _ = symscan.get_neighbors_within(strings, most)
        return components(rows, columns, len(strings))

    def peer_on_distinct() -> Any:
        numbers: dict[str, int] = {}
        members = [numbers.setdefault(text, len(numbers)) for text in X]
        return peer(list(numbers))[members]

    symscan_side = peer_on_distinct if has_repeats else partial(peer, X)
    return race(X, {"symscan": symscan_side}, metric="levenshtein", max_distance=most)


def identity(n: int) -> Race:
    X = simulated.amplicons(n, n // 25, 250, 0)[0]
    if not (program := shutil.which("cd-hit-est")):
        raise FileNotFoundError("cd-hit-est")

    def cd_hit() -> Any:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in").write_text("".join(f">{i}\n{read}\n" for i, read in enumerate(X)))
            options = f"-i {folder}/in -o {folder}/out -c 0.97 -n 10 -r 0 -T 0 -M 0 -d 0"
            subprocess.run([program, *options.split()], check=True, capture_output=True)
            labels = np.empty(n, int)
            for label, text in enumerate(
                Path(folder, "out.clstr").read_text().split(">Cluster")[1:]
            ):
                labels[[int(row.split("...")[0]) for row in text.split(">")[1:]]] = label
        return labels

    options = {"metric": "levenshtein", "metric_params": {"relative": True}}
    return race(X, {"CD-HIT": cd_hit}, max_distance=0.03, **options)


def documents(n: int) -> Race:
    from rensa import RMinHash, RMinHashLSH

    X = simulated.documents(n, 150, 0)[0]

    def minhash() -> Any:
        sketches = RMinHash.from_token_sets(X, 128, 0)
        index = RMinHashLSH(0.7, 128, 16)
        index.insert_many(sketches)
        found = index.query_all(sketches)
        rows = np.repeat(np.arange(n), [len(others) for others in found])
        return components(rows, np.concatenate(found), n)

    return race(X, {"rensa": minhash}, metric="jaccard", max_distance=0.3)


def butina() -> Race:
    from bblean import BitBirch

    X = inputs.rows(MOSES)
    peers = {"bblean": lambda: BitBirch(threshold=0.65).fit(X).get_assignments().astype(int) - 1}
    return race(X, peers, method="butina", metric="tanimoto", max_distance=0.35)


def maxmin(k: int) -> Race:
    from rdkit import DataStructs
    from rdkit.SimDivFilters import MaxMinPicker

    X = inputs.rows(MOSES)
    vectors = [DataStructs.CreateFromBinaryText(row.tobytes()) for row in X]
    model = StreamingKMedians(k, method="maxmin", metric="tanimoto", random_state=0)

    def least_distances(*sides: Any) -> str:
        chosen = ([vectors[row] for row in picks] for picks in sides)
        nearest = (DataStructs.BulkTanimotoSimilarity(some[-1], some[:-1]) for some in chosen)
        return "the last pick is {:.3f} from the rest, against {:.3f}".format(
            *(1 - max(found) for found in nearest)
        )

    picker = partial(MaxMinPicker().LazyBitVectorPick, vectors, len(vectors), k, seed=1)
    return Race(lambda: model.fit(X).medoid_indices_, {"RDKit": picker}, least_distances)


def cdr3s(n: int) -> list[str]:
    return inputs.lines("cdr3_olga")[:n]


def barcodes() -> list[str]:
    return simulated.barcodes(2_000_000, 20_000, 20, 0.007, 0)[0]


def addresses() -> list[str]:
    towns = [name for name in inputs.lines("place_names")[::50] if name.isascii()]
    return simulated.addresses(100_000, inputs.lines("surnames")[:5000], towns, 0)[0]


def cases() -> Iterator[Case]:
    for n in (100_000, 400_000, 1_000_000):
        yield Case(f"{n:,} CDR3s, 1 edit", partial(edits, partial(cdr3s, n), 1), 2)
    yield Case("2,000,000 barcodes, 2 edits", partial(edits, barcodes, 2, True), 2)
    yield Case("100,000 addresses, 2 edits", partial(edits, addresses, 2), 5)
    yield Case("50,000 reads, 97% identity", partial(identity, 50_000), 2)
    for n in (40_000, 400_000):
        yield Case(f"{n:,} documents, Jaccard 0.7", partial(documents, n), 2)
    yield Case("Butina on 100,000 fingerprints", butina, 2)
    yield Case("MaxMin, 500 of 100,000 fingerprints", partial(maxmin, 500), 2)


if __name__ == "__main__":
    report(cases(), __doc__)
