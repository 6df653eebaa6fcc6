"""The store: named files of records, in a private scratch folder.

A file gets its name only when it is whole, so a task may safely run twice.
"""

import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .records import Record, read_record
from .scratch import writing_to


@dataclass(frozen=True)
class Store:
    folder: Path

    def save(self, name: str, value: Any) -> None:
        self.save_each(name, [value])

    def save_each(self, name: str, values: Iterable[Any]) -> list[int]:
        """Returns where each value's record starts."""
        draft = f"{self.folder}/{uuid.uuid4().hex}"
        starts = []
        position = 0
        with writing_to(self.folder.parent):
            with open(draft, "wb", buffering=0) as file:
                for record in map(Record, values):
                    record.write(file.fileno(), position)
                    starts.append(position)
                    position += record.size
            os.replace(draft, f"{self.folder}/{name}")
        return starts

    def load(self, name: str, start: int = 0, mapped: bool = False) -> Any:
        """A private copy. A mapped one is read as it is touched, and unmapped when dropped."""
        with open(f"{self.folder}/{name}", "rb", buffering=0) as file:
            return read_record(file.fileno(), start, mapped)

    def delete(self, pattern: str) -> None:
        for path in self.folder.glob(pattern):
            path.unlink()
