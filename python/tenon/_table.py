"""A table's columns, with the strings of those that hold text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NoReturn, Self

from ._core import Tensor


class Table(dict[str, Tensor]):
    """A dict of named columns, as load_table gives and save takes.

    `categories` maps each text column's name to its strings, which the column's codes index.
    """

    categories: dict[str, list[str]]

    def __init__(
        self,
        columns: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
        categories: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        super().__init__(columns)
        if categories is None:
            categories = columns.categories if isinstance(columns, Table) else {}
        if any(isinstance(strings, str) for strings in categories.values()):
            raise TypeError("a column's categories must be a sequence of strings")
        self.categories = {name: list(strings) for name, strings in categories.items()}

    def __missing__(self, name: object) -> NoReturn:
        error = KeyError(name)
        for nearest in get_close_matches(str(name), map(str, self), 1):
            error.add_note(f"Did you mean {nearest!r}?")
        raise error

    def copy(self) -> Table:
        """The same tensors in a new table, which keeps the categories."""
        return Table(self)

    def update(self, other: Any = (), /, **columns: Any) -> None:
        """As for a dict. A column from another table brings its categories, or its lack of any."""
        super().update(other, **columns)
        if isinstance(other, Table) and other is not self:
            kept = {name: strings for name, strings in self.categories.items() if name not in other}
            self.categories = kept | {k: list(v) for k, v in other.categories.items() if k in other}

    def __ior__(self, other: Any) -> Self:  # type: ignore[override]
        self.update(other)
        return self

    def __or__(self, other: Any) -> Table:  # type: ignore[override]
        return Table(self).__ior__(other) if isinstance(other, dict) else NotImplemented

    def __ror__(self, other: Mapping[str, Any]) -> Table:  # type: ignore[override]
        return Table(other).__ior__(self) if isinstance(other, dict) else NotImplemented
