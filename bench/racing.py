"""Timing side by side: the same input, the same threads, in turn, several times."""

import argparse
import gc
import re
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import psutil

from snn_fast import ClusteringWarning, _core

SHORTEST_TURN = 0.03  # seconds; a quick side repeats, so that waking the cores is not timed
Side = Callable[[], Any]


@dataclass
class Race:
    """`check` compares our answer with the first peer's, and says how they agree."""

    ours: Side
    peers: dict[str, Side] = field(default_factory=dict)
    check: Callable[[Any, Any], str] | None = None


@dataclass
class Case:
    name: str
    set_up: Callable[[], Race]
    target: float = 1.0


def run_in_turn(sides: dict[str, Side], seconds: float) -> tuple[dict[str, float], dict[str, Any]]:
    """Each side's best time and its answer. A side sits out once it has used its `seconds`."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    answers = {}
    for turn in range(15):
        for name, side in sides.items():
            if turn and sum(times[name]) > seconds * (3 if turn < 3 and name == "ours" else 1):
                continue
            answers[name] = None
            gc.collect(0)
            time.sleep(0.01)  # OpenMP's threads spin for a while after a peer returns
            turn_began = time.perf_counter()
            while time.perf_counter() - turn_began < SHORTEST_TURN:
                began = time.perf_counter()
                answers[name] = side()
                times[name].append(time.perf_counter() - began)
    return {name: min(found) for name, found in times.items()}, answers


def report(cases: Iterable[Case], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("pattern", nargs="?", default="", help="run only the cases that match")
    parser.add_argument("--seconds", type=float, default=2, help="for each side of each case")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ClusteringWarning)
    print(f"variant {_core.variant}, {psutil.cpu_count()} cores")
    print(f"{'case':44} {'ours, s':>9} {'peer, s':>9} {'ratio':>7} {'target':>6}  notes")
    ratios = {}
    for case in cases:
        if not re.search(options.pattern, case.name):
            continue
        try:
            race = case.set_up()
        except (FileNotFoundError, ImportError) as error:
            print(f"{case.name:44} skipped: {error}")
            continue
        times, answers = run_in_turn({"ours": race.ours, **race.peers}, options.seconds)
        line = f"{case.name:44} {times['ours']:9.4g}"
        if race.peers:
            best = min(race.peers, key=times.__getitem__)
            ratio = times[best] / times["ours"]
            ratios[case.name] = ratio / case.target
            agreement = (
                race.check(answers["ours"], answers[next(iter(race.peers))]) if race.check else ""
            )
            line += f" {times[best]:9.4g} {ratio:7.2f} {case.target:6g}  {best}; {agreement}"
        print(line.removesuffix("; "), flush=True)
    behind = sorted((share, name) for name, share in ratios.items() if share < 1)
    print("below target, worst first:", "; ".join(f"{n} ({s:.2f})" for s, n in behind) or "none")
