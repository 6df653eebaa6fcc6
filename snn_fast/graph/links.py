"""Links between points that list each other, with the number of neighbours that they share."""

import mmap
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._core.graph import linking, merging
from ..neighbors.lists import Lists, ListSpec
from ..runtime.arrays import Array
from ..runtime.threads import Workers, per_thread

Result = TypeVar("Result")
BLOCK_ENTRIES = 1 << 18  # list entries whose links stay in cache until they are used


class Links(NamedTuple):
    """A row of `pairs` is two points and the number s that they share, or ~s if not mutual."""

    pairs: Array
    lengths: Array | None = None

    def at(self, chosen: Any) -> "Links":
        return Links(self.pairs[chosen], None if self.lengths is None else self.lengths[chosen])

    def copy(self) -> "Links":
        return Links(self.pairs.copy(), None if self.lengths is None else self.lengths.copy())

    def linked(self, counts: Array, min_shared: int, min_overlap: float) -> "Links":
        """The mutual pairs that share enough. This overwrites the others."""
        return self.at(slice(merging.keep_linked(*self, counts, min_shared, min_overlap)))

    @staticmethod
    def join(parts: Sequence["Links"]) -> "Links":
        pairs = np.concatenate([np.empty((0, 3), np.int32), *(part.pairs for part in parts)])
        lengths = [part.lengths for part in parts if part.lengths is not None]
        whole = len(lengths) == len(parts)
        return Links(pairs, np.concatenate([np.empty(0), *lengths]) if whole else None)


class LinkArena:
    """Copies of links, packed into a few large arrays: fresh memory is far cheaper in those."""

    def __init__(self, most: int) -> None:
        self._size, self._lock = min(most, 1 << 24), threading.Lock()
        self._free = Links(np.empty((0, 3), np.int32), np.empty(0))

    def put(self, links: Links) -> Links:
        count = len(links.pairs)
        with self._lock:
            if count > len(self._free.pairs):
                size = max(self._size, count)
                self._free = Links(np.empty((size, 3), np.int32), np.empty(size))
            place, self._free = self._free.at(slice(count)), self._free.at(slice(count, None))
        place.pairs[:] = links.pairs
        if links.lengths is None or place.lengths is None:
            return Links(place.pairs)
        place.lengths[:] = links.lengths
        return place


@dataclass
class Graph:
    """Blocks of links that have no point in common, and the links between those blocks."""

    blocks: list[Links]
    between: Links

    def apply(self, work: Callable[[Links], Result], workers: Workers) -> list[Result]:
        """`work` may write to both ends of a link: no two threads meet at a point."""
        return [*workers.map(work, self.blocks), work(self.between)]

    def plus(self, links: Links) -> "Graph":
        return Graph(self.blocks, Links.join([self.between, links])) if len(links.pairs) else self

    def whole(self) -> Links:
        return Links.join([*self.blocks, self.between])


@dataclass(frozen=True)
class Linker:
    """Which pairs are wanted, and whether with their lengths."""

    spec: ListSpec
    one_way: bool = False
    with_lengths: bool = False
    symmetric: bool = True  # a distance is the same both ways, and a list misses nobody
    heed_cap: bool = True  # a point that the cap kept off a list still counts as mutual

    def side(self, lists: Lists, first: int, stop: int, names: Array | None = None) -> Any:
        return linking.Side(lists, first, stop, names, self.heed_cap)

    def finder(self, n_entries: int, n_names: int) -> Callable[..., tuple[Links, Links]]:
        """For one thread, and lists of up to `n_entries` in all, of points named below `n_names`.

        Given two sides and a range of the first one's lists, it returns the links that stay in
        that range and the others, as views that last until its next call.
        """
        lengths = np.empty(n_entries + 1) if self.with_lengths else None
        room = Links(np.empty((n_entries + 1, 3), np.int32), lengths)
        # Mapped, so that only the pages near these lists' points are ever touched.
        marks = np.frombuffer(mmap.mmap(-1, n_names, mmap.MAP_PRIVATE), np.uint8)

        def find(own: Any, other: Any, start: int, stop: int) -> tuple[Links, Links]:
            n_inside, n_outside = linking.find_links(
                own, other, self.spec, self.one_way, self.symmetric, start, stop, marks, *room
            )
            return room.at(slice(n_inside)), room.at(slice(len(room.pairs) - n_outside, None))

        return find

    def graph(
        self,
        lists: Lists,
        workers: Workers,
        first: int = 0,
        n_names: int | None = None,
        use: Callable[[Links, int, int], Links | None] = lambda links, *_: links,
    ) -> Graph:
        """The links among the points first..first + len(lists), numbered from 0.

        `use` sees each block's links and range while they are in cache, and gives what to keep.
        """
        side = self.side(lists, first, first + len(lists))
        most = max(1, BLOCK_ENTRIES // max(int(lists.counts[::64].mean()), 1))
        blocks = workers.blocks(len(lists), most // 16 + 1, most)
        n_entries = np.add.reduceat(lists.counts, [start for start, _ in blocks], dtype=np.int64)
        finder = per_thread(lambda: self.finder(n_entries.max(), n_names or len(lists)))
        shelf = LinkArena(int(n_entries.sum()))

        def work(block: tuple[int, int]) -> tuple[Links | None, Links]:
            inside, outside = finder()(side, side, *block)
            kept = use(inside, *block)
            return kept and shelf.put(kept), outside.copy()

        kept, between = zip(*workers.map(work, blocks, "linking"), strict=True)
        return Graph([links for links in kept if links is not None], Links.join(between))


def new_rings(n_points: int) -> Array:
    """Circular lists for `merging.merge`, with each point alone on its own."""
    rings = np.empty((3, n_points), np.int32)
    merging.start_rings(rings, 0, n_points)
    return rings
