"""The limits of Linux's control groups, as containers and batch systems set them.

Every group that encloses this process counts, under either version of the interface. Sandboxes
leave files out or hide them, so whatever cannot be read is no limit.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/")
MEMORY_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")
MEMORY_USAGES = ("memory.current", "memory.usage_in_bytes")
# Memory that cannot be reclaimed. Cached files count as room.
IN_USE = re.compile(r"^(?:anon|shmem) (\d+)", re.MULTILINE)
IN_USE_V1 = re.compile(r"^total_(?:rss|shmem) (\d+)", re.MULTILINE)


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _numbers(folder: Path, *files: str) -> list[int]:
    """Those in the files, without "max" and -1, which mean no limit."""
    words = (word for file in files for word in _text(folder / file).split())
    return [int(word) for word in words if word.isdecimal()]


def _folders(controller: str, root: Path) -> Iterator[Path]:
    """Those of this process's group and of the groups around it."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / (controller if controllers else "") / level


def memory_headroom(root: Path = ROOT) -> list[int]:
    """The bytes that are left under each limit."""
    headroom = []
    for folder in _folders("memory", root):
        if limits := _numbers(folder, *MEMORY_LIMITS):
            statistics = _text(folder / "memory.stat")
            counts = IN_USE_V1.findall(statistics) or IN_USE.findall(statistics)
            in_use = sum(map(int, counts or _numbers(folder, *MEMORY_USAGES)))
            headroom.append(min(limits) - in_use)
    return headroom


def cpu_quotas(root: Path = ROOT) -> list[int]:
    """The cores that each quota amounts to, rounded up."""
    quotas = []
    for folder in _folders("cpu", root):
        numbers = _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(numbers) == 2 and all(numbers):
            quota, period = numbers
            quotas.append(math.ceil(quota / period))
    return quotas
