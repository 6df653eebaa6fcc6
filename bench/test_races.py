"""The races of targets.py under pytest-benchmark: `pytest bench -k shuttle`."""

import pytest
import targets

CASES = {case.name: case for case in targets.cases() if case.name.startswith(("table", "k-me"))}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", ["ours", "peer 1", "peer 2", "peer 3"])
@pytest.mark.parametrize("name", CASES)
def test_race(benchmark, name, side):
    try:
        race = CASES[name].set_up()
    except FileNotFoundError as error:
        pytest.skip(f"no {error}")
    sides = [("ours", race.ours), *race.peers.items()]
    number = 0 if side == "ours" else int(side[-1])
    if number >= len(sides):
        pytest.skip("there are fewer peers")
    benchmark.group, benchmark.name = name, sides[number][0]
    assert benchmark.pedantic(sides[number][1], rounds=3) is not None
