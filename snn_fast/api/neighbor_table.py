"""The neighbour table: one search, for many clusterings."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from ..data.files import open_source
from ..data.reader import Reader
from ..graph import export
from ..metrics import METRICS, MetricLike, make_metric
from ..neighbors.balls import BallsAround, within
from ..neighbors.collecting import choose
from ..neighbors.lists import WITHIN, Lists, ListSpec
from ..neighbors.neighborhood import Neighborhood, find_neighborhood, first_rows_of
from ..neighbors.planner import heed_algorithm
from ..neighbors.routes.precomputed import open_precomputed
from ..runtime import checks
from ..runtime.arrays import Array, inverse, offsets_of
from ..runtime.scratch import PathLike
from ..runtime.threads import Workers
from . import table_checks
from .saving import Saveable, State, archive, public


@public
class NeighborTable(Saveable):
    """Each point's nearest other points. Make one with :func:`neighbor_table`.

    Points are numbered in the order of their first rows. The arrays are read-only.

    Attributes
    ----------
    indptr, indices, distances : ndarray
        The lists in CSR form, nearest first: point p lists
        ``indices[indptr[p]:indptr[p + 1]]``.
    point_of_row : ndarray
        The point of each input row. It is the identity under ``ties="first"``.
    capped : ndarray of bool
        Whether the cap of max(8k, 64) points cut each list short.
    n_neighbors, max_distance, ties, metric
        What the table was made with. `metric` is a name, or ``"callable"``.
    algorithm : str
        The route that the search took: ``"tree"`` or ``"scan"``.
    """

    indptr: Array
    indices: Array
    distances: Array
    point_of_row: Array
    capped: Array
    n_neighbors: int
    max_distance: float | None
    ties: str
    metric: str
    algorithm: str
    _ranks: Array

    def __init__(self, **fields: Any) -> None:
        self._set(fields)

    def _set(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            setattr(self, "_ranks" if name == "ranks" else name, value)

    def _state(self) -> State:
        """The arrays are public, so they are checked whenever they are used."""
        return table_checks.checked(vars(self) | {"ranks": self._ranks})

    def _restore(self, state: State) -> None:
        self._set(table_checks.checked(state))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __repr__(self) -> str:
        return (
            f"<NeighborTable of {len(self):,} points from {len(self.point_of_row):,} rows:"
            f" n_neighbors={self.n_neighbors}, max_distance={self.max_distance},"
            f" metric={self.metric!r}, ties={self.ties!r}, {self.capped_share:.1%} capped>"
        )

    @property
    def capped_share(self) -> float:
        """The share of the lists that the cap cut short."""
        return float(self.capped.mean())

    def kth_distances(self) -> Array:
        """Each point's distance to its k-th neighbour, or infinity where it has fewer."""
        found = self._neighborhood()
        return found.lists.reaches(replace(found.spec, max_distance=np.inf))

    def _neighborhood(
        self, k: int | None = None, max_distance: float = np.inf, workers: Workers | None = None
    ) -> Neighborhood:
        """The lists, cut down to a smaller k or δ."""
        fields = self._state()
        own = ListSpec.checked(self.n_neighbors, self.max_distance, self.ties)
        spec = replace(own, k=k or own.k, max_distance=min(max_distance, own.max_distance))
        if spec.k > own.k or own.max_distance * WITHIN < max_distance < np.inf:
            raise ValueError(
                f"the table has n_neighbors={own.k} and max_distance={self.max_distance}, so it"
                f" cannot serve n_neighbors={spec.k} and max_distance={max_distance};"
                " make a larger one"
            )
        indptr, ranks, rows = fields["indptr"], fields["ranks"], fields["point_of_row"]
        counts = np.diff(indptr).astype(np.int32)
        lists = Lists(indptr[:-1], counts, fields["indices"], fields["distances"], fields["capped"])
        if spec != own:
            whole = lists
            own_ranks = ranks if spec.keep_ties else None
            lists = choose(whole, spec, ranks, own_ranks, workers or Workers())
            lists.capped |= whole.capped & (lists.counts == whole.counts)
        return Neighborhood(
            spec,
            ranks,
            rows,
            first_rows_of(rows, len(self)),
            weights=np.bincount(rows) if len(rows) > len(self) else None,
            symmetric=self.metric in METRICS,
            lists=lists,
        )

    def _balls(self, radius: float, workers: Workers) -> BallsAround:
        found = self._neighborhood(None, radius, workers)
        lists, spec = found.lists, found.spec
        is_cut = (lists.counts >= spec.k) & (lists.counts < len(self) - 1)
        if spec.keep_ties:  # a list that ends at the radius has all that tie there
            is_cut &= lists.capped | (lists.reaches(spec) < radius)
        if is_cut.any():
            raise ValueError(
                f"{np.count_nonzero(is_cut):,} of the table's lists end at n_neighbors={spec.k},"
                f" and this rule needs all points within max_distance={radius:g}; fit on the items"
                " themselves, make a larger table, or use method='hierarchy'"
            )
        layout = {name: value for name, value in vars(found).items() if name != "lists"}
        return BallsAround(**layout, balls=within(lists, radius, found.symmetric))

    def sweep(
        self,
        *,
        min_overlap: Iterable[float] | None = None,
        min_cluster_size: int = 2,
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> np.recarray:
        """What `SNN` would find at every `min_shared`, or at each of some `min_overlap` values.

        Returns
        -------
        record array
            One record for each threshold, with the fields ``min_shared`` (or ``min_overlap``),
            ``n_clusters``, ``noise_share`` and ``largest_share``. Shares are of all rows.
            ``pandas.DataFrame`` takes it as it is.
        """
        min_size = checks.whole_number("min_cluster_size", min_cluster_size, 1)
        overlaps = None
        if min_overlap is not None:
            given = min_overlap if isinstance(min_overlap, Iterable) else [min_overlap]
            overlaps = np.array([checks.number("min_overlap", value, 1) for value in given])
        with Workers(n_jobs, progress) as workers:
            return export.sweep(self._neighborhood(), overlaps, min_size, workers)

    def graph(
        self,
        weight: str = "jaccard",
        prune: float = 0,
        *,
        pairs: str = "listed",
        n_jobs: int | None = -1,
        progress: bool | str = "auto",
    ) -> csr_matrix:
        """The shared-neighbour graph over points: symmetric, with an empty diagonal.

        Here each list also holds its own point, and c is the number that two lists share.

        Parameters
        ----------
        weight : {"jaccard", "number"}, default="jaccard"
            c over the size of the lists' union, or c itself.
        prune : float, default=0
            Edges that weigh less are left out.
        pairs : {"listed", "all"}, default="listed"
            Join two points where either lists the other, or wherever c is at least 1, as bluster
            and Seurat do. The second can be far larger, and is refused if it cannot fit.
        """
        by_share = checks.one_of("weight", weight, ("jaccard", "number")) == "jaccard"
        every_pair = checks.one_of("pairs", pairs, ("listed", "all")) == "all"
        build = export.all_pairs_graph if every_pair else export.listed_pairs_graph
        with Workers(n_jobs, progress) as workers:
            return build(self._neighborhood(), by_share, checks.number("prune", prune), workers)

    @classmethod
    def load(cls, path: PathLike) -> "NeighborTable":
        """Read what :meth:`save` wrote. Nothing is unpickled, and damage is a ValueError."""
        table = cls()
        with archive.reading(path) as state:
            table.__setstate__(state)
        return table


def neighbor_table(
    X: Any,
    n_neighbors: int,
    *,
    metric: MetricLike = "euclidean",
    metric_params: Mapping[str, Any] | None = None,
    max_distance: float | None = None,
    ties: str = "keep",
    algorithm: str = "auto",
    n_jobs: int | None = -1,
    progress: bool | str = "auto",
) -> NeighborTable:
    """Find each point's exact nearest neighbours, in memory.

    The parameters are those of :class:`SNN`.

    Examples
    --------
    >>> table = neighbor_table([[0.0], [1.0], [3.0], [1.0]], 1)
    >>> table.point_of_row, table.indices, table.distances
    (array([0, 1, 2, 1], dtype=int32), array([1, 0, 1], dtype=int32), array([1., 1., 2.]))
    """
    spec = ListSpec.checked(n_neighbors, max_distance, ties)
    made = None if metric == "precomputed" else make_metric(metric, metric_params)
    heed_algorithm(algorithm, made)
    with Workers(n_jobs, progress) as workers:
        if made is None:
            found = open_precomputed(open_source(X), spec.max_distance).neighborhood(spec, workers)
        else:
            reader = Reader(open_source(X, read_once=not made.learns), made)
            made.check_radius("max_distance", spec.max_distance)
            items = reader.load_all(workers)
            found = find_neighborhood(made, items, lambda _: spec, algorithm, workers)
            found.index = None  # which makes room for the packed lists
        # Renumber from the index's order to the rows'. Without weights, every row gets a list.
        order, ids = found.point_of_row, found.first_rows.astype(np.int32, copy=False)
        point_of_row = np.arange(len(order), dtype=np.int32)
        if found.weights is not None:
            order = found.point_of_row[np.sort(ids)]
            ids = inverse(order)
            point_of_row = ids[found.point_of_row]
        lists = found.lists.of(order).packed(ids, workers)
    return NeighborTable(
        indptr=offsets_of(lists.counts),
        indices=lists.points,
        distances=lists.distances,
        point_of_row=point_of_row,
        capped=lists.capped,
        n_neighbors=spec.k,
        max_distance=None if max_distance is None else spec.max_distance,
        ties=ties,
        metric="precomputed" if made is None else made.name,
        algorithm=found.route,
        ranks=found.ranks[order] if spec.keep_ties else np.arange(len(order), dtype=np.uint64),
    )
