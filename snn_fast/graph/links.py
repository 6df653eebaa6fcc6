"""Links between points that list each other, with the number of neighbours that they share."""

import mmap
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from .._core.graph import linking, merging
from ..neighbors.lists import Lists, ListSpec
from ..runtime.arrays import Array
from ..runtime.threads import Workers, per_thread

Result = TypeVar("Result")
BLOCK_ENTRIES = 1 << 18  # list entries whose links stay in cache until they are used
MOST_PACKED = 1 << 24  # links in one of a packer's arrays


class Links(NamedTuple):
    """A row of `pairs` is two points and the number s that they share, or ~s if not mutual."""

    pairs: Array
    lengths: Array | None = None

    def at(self, chosen: Array | slice) -> "Links":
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
        if len(lengths) < len(parts):
            return Links(pairs)
        return Links(pairs, np.concatenate([np.empty(0), *lengths]))


class LinkPacker:
    """Copies links into a few large arrays: fresh memory is far cheaper in those."""

    def __init__(self, most: int) -> None:
        self._size = min(most, MOST_PACKED)
        self._lock = threading.Lock()
        self._free = Links(np.empty((0, 3), np.int32), np.empty(0))

    def copy(self, links: Links) -> Links:
        count = len(links.pairs)
        with self._lock:
            if count > len(self._free.pairs):
                size = max(self._size, count)
                self._free = Links(np.empty((size, 3), np.int32), np.empty(size))
            place = self._free.at(slice(count))
            self._free = self._free.at(slice(count, None))
        place.pairs[:] = links.pairs
        if links.lengths is None or place.lengths is None:
            return Links(place.pairs)
        place.lengths[:] = links.lengths
        return place


@dataclass
class LinkBlocks:
    """Blocks of links that have no point in common, and the links between those blocks."""

    blocks: list[Links]
    between: Links

    def apply(self, work: Callable[[Links], Result], workers: Workers) -> list[Result]:
        """`work` may write to both ends of a link: no two threads meet at a point."""
        return [*workers.map(work, self.blocks), work(self.between)]

    def plus(self, links: Links) -> "LinkBlocks":
        if not len(links.pairs):
            return self
        return LinkBlocks(self.blocks, Links.join([self.between, links]))

    def whole(self) -> Links:
        return Links.join([*self.blocks, self.between])


Find = Callable[[linking.Side, linking.Side, int, int], tuple[Links, Links]]


@dataclass(frozen=True)
class Linker:
    """Which pairs are wanted, and whether with their lengths."""

    spec: ListSpec
    one_way: bool = False
    with_lengths: bool = False
    symmetric: bool = True  # a distance is the same both ways
    heed_cap: bool = True  # a point that the cap kept off a list still counts as mutual

    def side(self, lists: Lists, first: int, stop: int, ids: Array | None = None) -> linking.Side:
        capped = lists.capped.view(np.uint8) if self.heed_cap and lists.capped.any() else None
        arrays = (lists.starts, lists.counts, lists.points, lists.distances, capped)
        return linking.Side(*arrays, lists.exact, first, stop, ids)

    def finder(self, n_entries: int, n_ids: int) -> Find:
        """For one thread, and lists of up to `n_entries` in all, of points with ids below `n_ids`.

        Given two sides and a range of the first one's lists, it returns the links that stay in
        that range and the others, as views that last until its next call.
        """
        lengths = np.empty(n_entries + 1) if self.with_lengths else None
        room = Links(np.empty((n_entries + 1, 3), np.int32), lengths)
        # Mapped, so that only the pages near these lists' points are ever touched.
        marks = np.frombuffer(mmap.mmap(-1, n_ids, mmap.MAP_PRIVATE), np.uint8)
        k = min(self.spec.k, n_ids)
        wanted = (k, self.spec.max_distance, self.one_way, self.symmetric)

        def find(
            own: linking.Side, other: linking.Side, start: int, stop: int
        ) -> tuple[Links, Links]:
            n_inside, n_outside = linking.find_links(own, other, *wanted, start, stop, marks, *room)
            return room.at(slice(n_inside)), room.at(slice(len(room.pairs) - n_outside, None))

        return find

    def link(
        self,
        lists: Lists,
        workers: Workers,
        first: int = 0,
        n_ids: int | None = None,
        use: Callable[[Links, int, int], Links | None] = lambda links, *_: links,
    ) -> LinkBlocks:
        """The links among the points first..first + len(lists), numbered from 0.

        `use` sees each block's links and range while they are in cache, and gives what to keep.
        """
        side = self.side(lists, first, first + len(lists))
        most = max(1, BLOCK_ENTRIES // max(int(lists.counts[::64].mean()), 1))
        blocks = workers.blocks(len(lists), most // 16 + 1, most)
        n_entries = np.add.reduceat(lists.counts, [start for start, _ in blocks], dtype=np.int64)
        finder = per_thread(lambda: self.finder(n_entries.max(), n_ids or len(lists)))
        packer = LinkPacker(int(n_entries.sum()))

        def work(block: tuple[int, int]) -> tuple[Links | None, Links]:
            inside, outside = finder()(side, side, *block)
            kept = use(inside, *block)
            return None if kept is None else packer.copy(kept), outside.copy()

        kept, between = zip(*workers.map(work, blocks, "linking"), strict=True)
        return LinkBlocks([links for links in kept if links is not None], Links.join(between))


def new_rings(n_points: int) -> Array:
    """Circular lists for `merging.merge`, with each point alone on its own."""
    rings = np.empty((3, n_points), np.int32)
    merging.start_rings(rings, 0, n_points)
    return rings
