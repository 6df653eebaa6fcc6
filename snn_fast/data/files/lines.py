"""Formats with a record to a line or so: plain strings, FASTA, FASTQ and FPS fingerprints."""

from collections.abc import Iterator

import numpy as np

from ...metrics.text import LONGEST_STRING
from ..cells import tidy
from .text import FENCE, LONGEST_LINE, Account, Batch, Blocks, lines_of


def numbered_lines(text: str, first: int, account: Account) -> Iterator[tuple[int, str]]:
    """Those that hold something, trimmed."""
    for number, line in enumerate(map(str.strip, lines_of(text)), first):
        if line and not line.startswith(FENCE):
            yield number, line
        else:
            account.skipped["as code fences" if line else "blank"] += 1


def first_word(text: str) -> str:
    return "".join(text.split()[:1])


def read_strings(blocks: Blocks, title: str, account: Account) -> Iterator[Batch]:
    for first, text in blocks:
        lines = lines_of(text)
        if FENCE in text:
            lines = [line for _, line in numbered_lines(text, first, account)]
        strings = list(filter(None, map(str.strip if text.isascii() else tidy, lines)))
        account.skipped["blank"] += len(lines) - len(strings)
        if strings:
            yield Batch(strings, kept={"text": strings})


def _sequences(ids: list[str], sequences: list[str]) -> Batch:
    sequences = [sequence.upper() for sequence in sequences]
    return Batch(sequences, ids, {"sequence": sequences})


def read_fasta(blocks: Blocks, title: str, account: Account) -> Iterator[Batch]:
    """An id is the first word of its header. Sequences are read in upper case."""
    ids: list[str] = []
    records: list[list[str]] = []
    length = header_line = 0
    for first, text in blocks:
        for number, line in numbered_lines(text, first, account):
            if line[0] in ";#":
                account.skipped["as comments"] += 1
                continue
            # A header may follow on a sequence's line, where files were joined.
            letters, mark, header = line.partition(">")
            if letters:
                if not records:
                    raise ValueError(f"line {number} of {title} comes before any '>' header")
                if (length := length + len(letters)) > LONGEST_LINE:
                    raise ValueError(
                        f"{ids[-1]} in {title} is over {LONGEST_STRING:,} letters long"
                    )
                records[-1] += letters.partition(";")[0].split()
            if mark:
                ids.append(first_word(header))
                records.append([])
                length, header_line = 0, number
        if len(records) > 1:  # the last may go on in the next block
            yield _sequences(ids[:-1], list(map("".join, records[:-1])))
            ids, records = ids[-1:], records[-1:]
    if records and not records[0]:
        raise ValueError(f"line {header_line} of {title} has no sequence; the file is cut short")
    if records:
        yield _sequences(ids, ["".join(records[0])])


def read_fastq(blocks: Blocks, title: str, account: Account) -> Iterator[Batch]:
    """A record is '@' and an id, the sequence, '+', and as many quality marks as letters."""
    name, sequence, header_line = None, "", 0
    n_owed = None  # quality marks, once the '+' has come
    for first, text in blocks:
        ids, sequences = [], []
        for number, line in enumerate(map(str.strip, lines_of(text)), first):
            if name is None:
                if not line or line.startswith(FENCE):
                    account.skipped["as code fences" if line else "blank"] += 1
                elif line.startswith("@"):
                    name, sequence, n_owed, header_line = first_word(line[1:]), "", None, number
                else:
                    raise ValueError(f"line {number} of {title} should begin a record, with '@'")
            elif n_owed is None:
                if line.startswith("+"):
                    n_owed = len(sequence)
                elif line.startswith("@") or len(sequence) > LONGEST_STRING:
                    raise ValueError(f"the record at line {header_line} of {title} has no '+' line")
                else:
                    sequence += line
            elif (n_owed := n_owed - len(line)) < 0:
                raise ValueError(
                    f"the record at line {header_line} of {title} has {len(sequence)} letters, and"
                    " another number of quality marks"
                )
            elif not n_owed:
                ids.append(name)
                sequences.append(sequence)
                name = None
        if ids:
            yield _sequences(ids, sequences)
    if name is not None:
        raise ValueError(f"{title} is cut short, in the record at line {header_line}")


def read_fps(blocks: Blocks, title: str, account: Account) -> Iterator[Batch]:
    """After the '#' header, a record is hexadecimal bytes, a tab and an id. Bit 0 is the lowest."""
    n_bits = None
    for first, text in blocks:
        prints, ids = [], []
        for number, line in enumerate(lines_of(text), first):
            where = f"line {number} of {title}"
            if line.startswith("#num_bits=") and n_bits is None:
                given = line.partition("=")[2].strip()
                if not (given.isdecimal() and len(given) < 10 and int(given)):
                    raise ValueError(f"{where} does not give a number of bits")
                n_bits = int(given)
            if not line.strip() or line.startswith(("#", FENCE)):
                account.skipped["as comments" if line.strip() else "blank"] += 1
                continue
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
            ids.append(rest.partition("\t")[0].strip())
        if prints:
            rows = np.frombuffer(b"".join(prints), np.uint8).reshape(len(prints), -1)
            yield Batch(rows, ids, {"fingerprint": list(map(bytes.hex, prints))})
