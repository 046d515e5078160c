"""The error for a model that can't be converted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple


class Failure(NamedTuple):
    """One node, or one file, that failed."""

    operator: str
    """The source operator's type, such as `Svd`; empty if no node is to blame."""
    node: str
    location: str
    """The node with its function, or the line of a text file."""
    message: str
    help: str | None


class ConverterError(Exception):
    """A model can't be read, or can't be converted faithfully. `errors` lists every node that failed."""

    def __init__(self, message: str, errors: Iterable[tuple[str, str, str, str, str | None]] = ()) -> None:
        super().__init__(message)
        self.errors = [Failure(*error) for error in errors]

    @property
    def operators(self) -> dict[str, int]:
        """How many nodes of each source operator failed."""
        return dict(Counter(error.operator for error in self.errors if error.operator))
