from ...runtime.arrays import Array

SEGMENT_BASE: int

def sign_segments(
    text: Array,
    starts: Array,
    length: int,
    patterns: Array,
    targets: Array,
    out_starts: Array,
    out: Array,
) -> None: ...
def count_elements(elements: Array, counts: Array) -> None: ...
def sign_prefixes(
    elements: Array,
    offsets: Array,
    lengths: Array,
    counts: Array,
    least_count: int,
    room: Array,
    out: Array,
    out_offsets: Array,
) -> None: ...
