"""A text file as numbered runs of whole lines, and the account of what became of them."""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from ...metrics.text import LONGEST_STRING
from ...runtime.extras import need

STANDARD_INPUT = Path("-")
BLOCK_CHARACTERS = 1 << 19
LONGEST_LINE = 4 * LONGEST_STRING
FENCE = "```"  # around text that was copied from a chat or a README
QUOTED_OR_CR = re.compile(r'((?<![^\r\n,;\t|])"(?:[^"]|"")*")|\r')

Blocks = Iterator[tuple[int, str]]  # the first line's number, and whole lines


def _open_zstandard(path: Path, mode: str, **options: str) -> IO[str]:
    module = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    return need(module, "cli").open(path, mode, **options)


OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
}


@dataclass
class Account:
    """Every line is a record's, the header, or skipped for one of these reasons."""

    is_text_table: bool = False
    header_line: int | None = None
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)  # on other choices that the reading made


class Batch(NamedTuple):
    """Some records: what is clustered, and what only goes along with it."""

    rows: Any
    ids: Any = None
    kept: dict[str, Any] | None = None  # the input's columns, as they were written
    counts: Any = None
    # Whether each record is among the rows, or None if all are. The others are labelled -1.
    is_clustered: Any = None


def named(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_blocks(
    path: Path, encoding: str, skip_rows: int, account: Account, has_quotes: bool
) -> Blocks:
    """Every kind of line ending comes as a line feed. With `has_quotes`, a quoted CR is none."""
    number = 1
    try:
        with _open(path, encoding) as file:
            while text := file.read(BLOCK_CHARACTERS):
                text += (rest := file.readline(LONGEST_LINE))
                if len(rest) == LONGEST_LINE:
                    raise ValueError(
                        f"{named(path)} has a line of over {LONGEST_LINE:,} characters"
                    )
                if "\0" in text and 8 * text.count("\0") > len(text):
                    raise UnicodeError("it is full of zero bytes")
                # Files that were joined each bring their own byte order mark.
                text = text.replace("\ufeff", "").replace("\0", "")
                if "\r" in text:
                    text = _with_line_feeds(text, has_quotes)
                while number <= skip_rows and text:
                    text, number = text.partition("\n")[2], number + 1
                    account.skipped["by --skip-rows"] += 1
                if text:
                    yield number, text
                number += text.count("\n")
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            number += error.object.count(b"\n", 0, error.start)
        raise ValueError(
            f"{named(path)} is not {encoding} text, from line {number} or later; give its"
            " --encoding, such as cp1252 for a file from Windows, or utf-16 for Excel's"
            ' "Unicode Text"'
        ) from None
    except EOFError:
        raise ValueError(f"{named(path)} is cut short; copy or download it again") from None
    except Exception as error:
        is_damage = isinstance(error, OSError | LookupError | lzma.LZMAError | zlib.error)
        if is_damage or type(error).__name__ == "ZstdError":
            raise ValueError(f"cannot read {named(path)}: {error}") from None
        raise


def _with_line_feeds(text: str, has_quotes: bool) -> str:
    text = text.replace("\r\n", "\n")
    if has_quotes and "\r" in text:
        return QUOTED_OR_CR.sub(lambda found: found[1] or "\n", text)
    return text.replace("\r", "\n")


def _open(path: Path, encoding: str) -> IO[str]:
    if path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), encoding=encoding, newline="", closefd=False)
    return OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding, newline="")


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")
