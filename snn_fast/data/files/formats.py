"""The format that a file's name gives."""

from pathlib import Path

from .text import OPENERS, STANDARD_INPUT

ENDINGS = {
    "csv": (".csv", ".tsv", ".tab"),
    "text": (".txt",),  # a table or lines, as its content shows
    "lines": (),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "xlsx": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "fasta": (".fasta", ".fa", ".faa", ".fna", ".fas"),
    "fastq": (".fastq", ".fq"),
    "fps": (".fps",),
    "smiles": (".smi", ".smiles", ".ism"),
    "sdf": (".sdf", ".sd", ".mol"),
    "h5ad": (".h5ad",),
    "npy": (".npy",),
    "npz": (".npz",),
}
FORMATS = [format for format in ENDINGS if format != "text"]
TABLES = ("csv", "jsonl", "parquet", "xlsx")
BINARY = ("parquet", "xlsx", "h5ad", "npy", "npz")


def format_of(path: Path, given: str | None, has_delimiter: bool, has_columns: bool) -> str | None:
    """None if only the content can tell. Options that are for tables make a table of plain text."""
    is_compressed = path.suffix.lower() in OPENERS
    ending = Path(path.stem if is_compressed else path.name).suffix.lower()
    if given is not None:
        ending = f".{given.lower().lstrip('.')}"
    found = [name for name, endings in ENDINGS.items() if ending in endings or given == name]
    if given is not None and not found:
        raise ValueError(f"--format must be one of {', '.join(FORMATS)}; got {given!r}")
    format = "parquet" if path != STANDARD_INPUT and path.is_dir() else next(iter(found), None)
    if format in BINARY and (is_compressed or path == STANDARD_INPUT):
        raise ValueError(f"{format} can be read only from a file that is not compressed")
    is_table = has_delimiter or (has_columns and format in (None, "text"))
    return "csv" if is_table and format not in BINARY and given is None else format
