"""Two one-thread Dask workers beside two local threads, and the bytes that pass the client.

An argument runs only the estimators whose names contain it.
"""

import socket
import struct
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from beyond_memory import discs, paper_rule
from distributed import Client, LocalCluster
from distributed.comm.tcp import TCP

from snn_fast import SampledSNN, StreamingKMeans, StreamingKMedians

N, TURNS = 20_000_000, 3


def timed(model: Any, X: Any, **options: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    labels = model.fit_predict(X, **options)
    return time.perf_counter() - began, labels


def client_bytes(client: Client) -> int:
    """Both ways, on the client's own connections, by the kernel's count."""
    comms = [
        client.scheduler_comm.comm,
        *(c for held in client.rpc.available.values() for c in held),
    ]
    infos = [
        comm.stream.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
        for comm in comms
        if isinstance(comm, TCP) and not comm.closed()
    ]
    return sum(sum(struct.unpack_from("QQ", info, 120)) for info in infos)


def mapped_rows(path: Path, block_info: Any = None) -> Any:
    return np.array(np.load(path, "r")[slice(*block_info[None]["array-location"][0])])


def main(folder: Path, client: Client) -> None:
    path = discs(folder, N)
    array = da.map_blocks(
        mapped_rows, path, chunks=((N // 20,) * 20, (2,)), dtype=float, meta=np.empty((0, 2))
    )
    models = {
        "SNN": paper_rule(N),
        "SampledSNN": paper_rule(10_000, SampledSNN).set_params(random_state=0),
        "StreamingKMeans": StreamingKMeans(random_state=0),
        "StreamingKMedians": StreamingKMedians(random_state=0),
    }
    print(f"{N:,} points, {path.stat().st_size / 1e6:.0f} MB")
    for name, model in models.items():
        if "".join(sys.argv[1:]) not in name:
            continue
        model.set_params(n_jobs=2, scratch_dir=folder)
        for kind, X in (("file", path), ("Dask array", array)):
            before, times = client_bytes(client), []
            for _ in range(TURNS):
                local, expected = timed(model, X)
                seconds, labels = timed(model, X, client=client)
                times.append((local, seconds))
            (local, seconds), same = np.median(times, axis=0), np.array_equal(labels, expected)
            passed = (client_bytes(client) - before) / TURNS
            print(
                f"{name:18} {kind:10} local {local:5.2f} s, Dask {seconds:5.2f} s, ratio"
                f" {seconds / local:.2f}, {passed / 1e6:.1f} MB through"
                f" the client, {'same' if same else 'DIFFERENT'} labels",
                flush=True,
            )


if __name__ == "__main__":
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        tempfile.TemporaryDirectory() as temporary,
        LocalCluster(**options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        main(Path(temporary), client)
