"""Time and peak memory of one call, in a process of its own. Linux only."""

import multiprocessing
import re
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def _status(name: str) -> float:
    return (
        int(re.findall(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
    )


def _measure(set_up: Callable[..., Any], args: tuple[Any, ...]) -> tuple[float, float, Any]:
    warnings.simplefilter("ignore")
    call, digest = set_up(*args)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, began = _status("VmRSS"), time.perf_counter()
    result = call()
    return time.perf_counter() - began, _status("VmHWM") - before, digest(result)


def measure(set_up: Callable[..., Any], *args: Any) -> tuple[float, float, Any]:
    """Seconds, the rise in resident MB with mapped pages included, and a digest of the result.

    `set_up(*args)` is not measured. It returns the call, and a function that digests its result.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, set_up, args).result()
