"""How much memory a job may use."""

import re
from numbers import Real
from pathlib import Path

import psutil

from . import cgroups

DEFAULT_SHARE = 0.5  # of the free memory; the rest is for the user's own arrays and the page cache
SURELY_FREE = 64 << 20  # jobs below this do not stop to ask the system
UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


class TooLargeError(MemoryError, ValueError):
    """The job cannot fit in memory or on disk."""


def format_size(n_bytes: float) -> str:
    power = min(4, (len(str(int(n_bytes))) - 1) // 3)
    return f"{n_bytes / 1000**power:.3g} {' kMGT'[power].strip()}B"


def parse_size(size: float | str) -> int:
    """Bytes, from a number or from text such as "2GB" or "512 MiB"."""
    n_bytes = 0.0
    if isinstance(size, str):
        if found := re.fullmatch(r"(\d+\.?\d*|\.\d+) *([kmgt]?)(i?)b?", size.strip().lower()):
            n_bytes = float(found[1]) * (1024 if found[3] else 1000) ** UNITS[found[2]]
    elif isinstance(size, Real) and not isinstance(size, bool):
        n_bytes = min(float(size), 2.0**62)
    if not n_bytes >= 1:
        raise ValueError(f"memory_limit must be a number of bytes or text such as '2GB': {size!r}")
    return int(n_bytes)


def free_memory(root: Path = cgroups.ROOT) -> int:
    """What this process can still take, within the machine's, its containers' and its own limit."""
    free = [psutil.virtual_memory().available, *cgroups.memory_headroom(root)]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            free.append(limit - process.memory_info().vms)
    return max(min(free), 0)


def fits(n_bytes: float) -> bool:
    return n_bytes <= SURELY_FREE or n_bytes <= DEFAULT_SHARE * free_memory()


def require(n_bytes: float, what: str, advice: str) -> None:
    if n_bytes > SURELY_FREE and n_bytes > (free := free_memory()):
        raise TooLargeError(
            f"{what} would need {format_size(n_bytes)}, and {format_size(free)} is free; {advice}"
        )
