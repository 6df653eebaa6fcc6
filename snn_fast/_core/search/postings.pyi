from ...runtime.arrays import Array

ENTRY_PADDING: int

def write_entries(signatures: Array, offsets: Array, first_id: int, out: Array) -> None: ...
def fill_directory(entries: Array, n_bits: int, directory: Array) -> None: ...
def locate(
    entries: Array,
    directory: Array,
    n_bits: int,
    signatures: Array,
    offsets: Array,
    first_id: int,
    starts: Array,
    counts: Array,
) -> None: ...
def sift_hits(
    entries: Array,
    starts: Array,
    counts: Array,
    offsets: Array,
    needed: Array,
    hits: Array,
    out: Array,
    out_offsets: Array,
) -> int: ...
