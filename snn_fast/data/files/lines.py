"""Formats with a record to a line or so: plain strings, FASTA, and FPS fingerprints.

Each reader gives chunks of rows, each with its ids or None. Blank lines are not records.
"""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...metrics.strings import LONGEST_STRING

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
CHUNK_CHARACTERS = 1 << 19
LONGEST_LINE = 4 * LONGEST_STRING

Lines = Iterator[tuple[int, list[str]]]  # the first line's number, and some lines without ends


def numbered_lines(path: Path, encoding: str, n_skipped: int) -> Lines:
    opener, number = OPENERS.get(path.suffix.lower(), open), 1
    try:
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            while text := file.read(CHUNK_CHARACTERS):
                text += (rest := file.readline(LONGEST_LINE))
                lines = text.removesuffix("\n").split("\n")
                if len(rest) == LONGEST_LINE or "\0" in text:
                    raise ValueError(f"{path} is not lines of {encoding} text; see --encoding")
                skip = max(n_skipped + 1 - number, 0)
                yield number + skip, lines[skip:]
                number += len(lines)
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding} text; give its --encoding ({error})") from None
    except (EOFError, OSError, LookupError, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def read_strings(chunks: Lines, path: Path) -> Iterator[tuple[list[str], None]]:
    for _, lines in chunks:
        if strings := list(filter(None, map(str.strip, lines))):
            yield strings, None


def read_fasta(chunks: Lines, path: Path) -> Iterator[tuple[list[str], list[str]]]:
    """An id is the first word of its header. Sequences are read in upper case."""
    ids: list[str] = []
    records: list[list[str]] = []
    length = 0
    for first, lines in chunks:
        for number, line in enumerate(map(str.strip, lines), first):
            if line.startswith(">"):
                ids.append("".join(line[1:].split()[:1]))
                records.append([])
                length = 0
            elif line and not line.startswith(";"):
                if not records:
                    raise ValueError(f"line {number} of {path} comes before any '>' header")
                if (length := length + len(line)) > LONGEST_LINE:
                    raise ValueError(f"{ids[-1]} in {path} is over {LONGEST_STRING:,} letters long")
                records[-1] += line.split()
        if len(records) > 1:  # the last may go on in the next chunk
            yield ["".join(record).upper() for record in records[:-1]], ids[:-1]
            ids, records = ids[-1:], records[-1:]
    if records:
        yield ["".join(records[0]).upper()], ids


def read_fps(chunks: Lines, path: Path) -> Iterator[tuple[Any, list[str]]]:
    """After the '#' header, a record is hexadecimal bytes, a tab and an id. Bit 0 is the lowest."""
    n_bits = None
    for first, lines in chunks:
        prints, ids = [], []
        for number, line in enumerate(lines, first):
            where = f"line {number} of {path}"
            if line.startswith("#num_bits=") and n_bits is None:
                given = line.partition("=")[2].strip()
                if not (given.isdecimal() and len(given) < 10 and int(given)):
                    raise ValueError(f"{where} does not give a number of bits")
                n_bits = int(given)
            elif line.strip() and not line.startswith("#"):
                digits, tab, rest = line.partition("\t")
                try:
                    bits = bytes.fromhex(digits)
                except ValueError:
                    bits = b""
                if not (bits and tab):
                    raise ValueError(f"{where} is not hexadecimal bytes, a tab and an id")
                n_bits = n_bits or 8 * len(bits)
                if len(bits) != -(-n_bits // 8) or bits[-1] >> (n_bits % 8 or 8):
                    raise ValueError(f"{where} is not a fingerprint of {n_bits} bits like the rest")
                prints.append(bits)
                ids.append(rest.partition("\t")[0])
        if prints:
            yield np.frombuffer(b"".join(prints), np.uint8).reshape(len(prints), -1), ids
