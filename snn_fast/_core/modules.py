"""The compiled modules whose names make up `_core`. setup.py reads this file too."""

# Built for the baseline alone, as is any module that is not named here.
PLAIN = (
    "measures.measure",
    "measures.elements",
    "measures.functions",
    "search.nodes",
    "search.pairs",
    "search.selection",
)

# Built once for each CPU variant. A cimport knows nothing of variants, so other modules may take
# only inline functions from these.
VECTORISED = (
    "measures.rows",
    "measures.sets",
    "measures.signatures",
    "measures.strings",
    "measures.vectors",
    "search.mvp_tree",
    "search.postings",
    "search.repeats",
    "search.routing",
    "search.search",
    "centers.hamerly",
    "centers.lloyd",
    "centers.medians",
)
