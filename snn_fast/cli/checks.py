"""What would fail after the fit is tried before it, so that a slip costs nothing."""

import os
import tempfile
from pathlib import Path

from ..data.files.records import Records
from ..data.sources import Source
from ..runtime.extras import need
from ..runtime.memory import format_size, parse_size
from ..runtime.scratch import scratch_root, unnamed_file
from .arguments import Options

ENDINGS = {
    "output": (".csv", ".tsv", ".parquet", ".npy"),
    "summary": (".csv", ".tsv", ".json"),
    "plot": (".png", ".svg", ".pdf"),
    "plot_hierarchy": (".png", ".svg", ".pdf"),
    "save": None,
}
EXTRA_COLUMNS = (
    "keep",
    "with_size",
    "with_representative",
    "with_probability",
    "with_outlier_score",
)
LEAST_ROOM = 1 << 10  # bytes, for any file
PARQUET_SHARE = 0.05  # of the same rows as text, at the least


def check_paths(options: Options) -> None:
    inputs = [Path(name) for name in map(options.given, ("file", "model")) if name]
    written: dict[Path, str] = {}
    for option, endings in ENDINGS.items():
        if (name := options.given(option)) is None:
            continue
        path, real = Path(name), Path(os.path.realpath(name))
        for source in filter(Path.exists, inputs):
            is_among = path.suffix.lower() == ".parquet" and real.is_relative_to(source.resolve())
            if is_among or (path.exists() and path.samefile(source)):
                raise ValueError(
                    f"{name} is the input, which is never written to; choose another name"
                )
        flag = "--" + option.replace("_", "-")
        if real in written:
            raise ValueError(f"{written[real]} and {flag} are both {name}; give each its own")
        written[real] = flag
        if path.is_dir() or (endings and path.suffix.lower() not in endings):
            ending = f" that ends in {', '.join(endings)}" if endings else ""
            raise ValueError(f"cannot write {name}: it must be a file{ending}")
        check_room(name, LEAST_ROOM)
    output = (options.given("output") or "").lower()
    if output.endswith(".npy") and (extra := list(filter(options.given, EXTRA_COLUMNS))):
        flag = extra[0].replace("_", "-")
        raise ValueError(f"a .npy file holds only labels; for --{flag} write .csv or .parquet")
    if output.endswith(".parquet"):
        need("duckdb", "cli")
    if options.given("plot") or options.given("plot_hierarchy"):
        need("matplotlib", "plot")
    if options.given("memory_limit") is not None:
        parse_size(options.memory_limit)
    if options.given("scratch_dir") is not None:
        unnamed_file(scratch_root(options.scratch_dir)).close()


def check_room(name: str, n_bytes: int) -> None:
    """By claiming it, since a quota or a limit on files' sizes does not show as a full disk."""
    folder = Path(os.path.realpath(name)).parent
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, n_bytes)
            else:
                file.truncate(n_bytes)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        raise ValueError(f"cannot write {name}: its folder is missing or read-only") from None
    except OSError as error:
        raise ValueError(
            f"cannot write {name}, which needs at least {format_size(n_bytes)}: {error.strerror}"
        ) from None


def check_output_room(options: Options, source: Source) -> None:
    """Once the number of records is known."""
    if options.output is None:
        return
    n_records, row_bytes = source.n_rows or 0, 2.0
    ending = Path(options.output).suffix.lower()
    if ending == ".npy":
        row_bytes = 4
    elif isinstance(source, Records):
        first = source.carried[0]
        kept = [cells for name, cells in (first.kept or {}).items() if name in source.kept_types]
        for cells in kept or [first.ids] * source.has_ids:
            sample = [cell for cell in cells[:100] if isinstance(cell, str)]
            row_bytes += 1 + sum(map(len, sample)) / len(cells[:100])
    share = PARQUET_SHARE if ending == ".parquet" else 1
    check_room(options.output, max(int(share * n_records * row_bytes), 1))
