"""What can be saved: the state that a file and a pickle both hold.

A state is a dictionary of plain values and arrays, with the name of its format and a version.
A change to what a state holds takes a new version, and a step here that brings the old one up.
"""

from collections.abc import Iterator
from typing import Any, TypeVar

from ...runtime.scratch import PathLike
from . import archive

State = dict[str, Any]
Class = TypeVar("Class", bound=type)

PACKAGE = "snn_fast"
VERSION = 1


def public(cls: Class) -> Class:
    """Pickles name the class by its public path, which no move of its module can change."""
    cls.__module__ = PACKAGE
    return cls


class Saveable:
    def _state(self) -> State:
        """A value that is an iterator is saved and loaded an element at a time."""
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        """Nothing in the state is trusted: what might mislead a kernel must be an error here."""
        raise NotImplementedError

    @classmethod
    def _format(cls) -> str:
        name = next(base.__name__ for base in cls.__mro__ if base.__module__ == PACKAGE)
        return f"{PACKAGE}.{name}"

    def _versioned_state(self) -> State:
        return {"format": self._format(), "version": VERSION} | self._state()

    def save(self, path: PathLike) -> None:
        """Write this to exactly `path`, whole or not at all, for :func:`snn_fast.load`.

        The file holds arrays and JSON, so it cannot hold a function or arbitrary objects.
        For those, use pickle.
        """
        archive.write(path, self._versioned_state())

    def __getstate__(self) -> State:
        return {
            name: list(value) if isinstance(value, Iterator) else value
            for name, value in self._versioned_state().items()
        }

    def __setstate__(self, state: State) -> None:
        if state.get("format") != self._format():
            raise ValueError(f"it is a {state.get('format')!r}, and not a {self._format()!r}")
        if state["version"] != VERSION:
            raise ValueError(
                f"it has format version {state['version']!r}, and this release reads version"
                f" {VERSION}; upgrade snn_fast"
            )
        self._restore(state)
