"""The first rows of the input: as columns to judge, and as a source to try a reading on."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.input.guess.evidence import Field
from huodist.input.guess.vocabulary import says
from huodist.input.lines.nested import flattened
from huodist.input.lines.shapes import records_of
from huodist.input.parse.rows import Rows, merged
from huodist.input.plan.headings import folded
from huodist.input.plan.options import Options
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.planning import with_joined_columns
from huodist.input.readers.source import RowLoader, Source
from huodist.input.sources import open_sources
from huodist.model.frozen import Frozen
from huodist.model.kinds import is_list
from huodist.model.spelling import joined_id

MOST_ROWS = 50_000  # in which ids repeat even if a billion lines are shuffled
_LEAST_ROWS = 200
_MOST_CELLS = 500_000
_MOST_FILES = 200


class Head(Source):
    """The first rows of some input, as its own readers give them. Of a wide table there are fewer."""

    def __init__(self, given: Any, options: Options, rows: int) -> None:
        self._sources, self.most = open_sources(given, options, threads=1)[0][:_MOST_FILES], rows

    def sample(self, plan: ReadPlan) -> Rows | None:
        return next((rows for source in self._sources if (rows := source.sample(plan)) is not None), None)

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        count = 0
        for block in (block for source in self._sources for block in source.head(plan, self.most)):
            rows = block()
            self.most = min(self.most, max(_MOST_CELLS // max(len(rows.columns), 1), _LEAST_ROWS))
            yield partial(_first, rows, self.most - count)
            if (count := count + len(rows)) >= self.most:
                return


def _first(rows: Rows, most: int) -> Rows:
    """As if the source ended there."""
    columns = {name: cells[:most] for name, cells in rows.columns.items()}
    return replace(rows, columns=columns, spans=(replace(rows.spans[0], count=min(most, len(rows))),))


def _wrapper(rows: Rows, options: Options) -> str | None:
    """The list of records that is all of a file such as {"orders": [...]}. One order has an id beside its lines."""
    lists = [name for name, cells in rows.columns.items() if is_list(cells.type)]
    lists = [name for name in lists if pa.types.is_struct(rows.columns[name].type.value_type)]
    is_order = "transaction" in options.columns or any(
        says(name, "transaction") for name in set(rows.columns) - {*lists}
    )
    return lists[0] if len(rows) == len(lists) == 1 and not is_order and not options.joins else None


class Held(Source):
    """Rows that were read already."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        names = list(self._rows.columns)
        picked = plan.pick(names, self._rows.spans[0].source)
        yield partial(replace, self._rows, columns={name: self._rows.columns[names[at]] for name, at in picked.items()})


class Sample(Frozen):
    rows: Rows
    options: Options  # that it was read with
    whole: bool  # whether the input has no more rows
    fields: tuple[Field, ...]  # the columns of plain values, also joined ones, without the rows that are blank in all
    wrapped: Rows | None = None  # the one record that these rows were taken from

    @classmethod
    def of(cls, given: Any, options: Options, most: int = MOST_ROWS) -> "Sample | None":
        """None if the input has no rows."""
        head = Head(given, options, most)
        rows = next(merged(block() for block in head.blocks(ReadPlan(options))), None)
        if not rows:
            return None
        sample = cls.of_rows(flattened(rows), options, len(rows) < head.most)
        if root := _wrapper(rows, options):
            inner = records_of(
                sample.rows.without(name for name in sample.rows.columns if root + "." not in name), root
            )
            spans = (replace(inner.spans[0], count=len(inner), numbers=None),)
            return replace(cls.of_rows(replace(inner, spans=spans, picked=None), options, True), wrapped=rows)
        if not options.joins or sample.lists:
            return sample
        items = options.columns.get("item") or sorted(rows.columns, key=lambda name: -says(name, "item"))
        joined = cls.of_rows(with_joined_columns(sample.rows, options, items), options, sample.whole)
        return replace(joined, rows=sample.rows)

    @classmethod
    def of_rows(cls, rows: Rows, options: Options, whole: bool) -> "Sample":
        mark = options.decimal or ("," if rows.separator == ";" else ".")
        fields = [Field.of(name, cells, mark) for name, cells in rows.columns.items() if not is_list(cells.type)]
        if rows.untyped and fields and not (used := np.logical_or.reduce([field.there for field in fields])).all():
            fields = [replace(field, codes=field.codes[used]) for field in fields]
        return cls(rows, options, whole, tuple(fields))

    def source(self, given: Any, options: Options) -> Source:
        """The same rows for a run with these options. Only in text do they change what a reader gives."""
        return (
            Head(given, options, len(self.rows)) if self.rows.separator else Held(flattened(self.wrapped or self.rows))
        )

    @property
    def lists(self) -> list[str]:
        return [name for name, cells in self.rows.columns.items() if is_list(cells.type)]

    @property
    def size(self) -> int:
        return len(self.fields[0].codes) if self.fields else len(self.rows)

    @property
    def can_lack_header(self) -> bool:
        named = self.options.no_header or self.options.columns or self.options.where
        return bool(self.fields) and not named and self.rows.untyped.issuperset(self.rows.columns)

    def spelled(self, name: str) -> str | None:
        """The name as the input has it."""
        names = [own for own in (*self.lists, *(field.name for field in self.fields)) if folded(own) == folded(name)]
        return name if name in names else next(iter(names), None)

    def named(self, role: str) -> Field | None:
        """The column that the options name for the role. One that isn't here, such as a list, is blank."""
        return self.field(names) if (names := self.options.columns.get(role)) else None

    def field(self, names: Iterable[str]) -> Field:
        return reduce(Field.paired, map(self._one, names))

    def _one(self, name: str) -> Field:
        own = self.spelled(name) or self.spelled(name.removesuffix(":date"))
        if field := next((field for field in self.fields if field.name == own), None):
            return field if self.spelled(name) else field.by_day()
        return Field.blank(own or name, self.size)

    @cached_property
    def with_defaults(self) -> "Sample":
        """As if the user had named the columns that are called `transaction` and `item`."""
        defaults = {role: (name,) for role in ("transaction", "item") if (name := self.spelled(role))}
        return replace(self, options=replace(self.options, columns=defaults | self.options.columns))

    @cached_property
    def free(self) -> list[Field]:
        """The columns that hold something, and that aren't named for a part of a line."""
        roles = self.options.columns.keys() - {"customer", "time", "per", "level"}
        named = {self.spelled(name) for role in roles for name in self.options.columns[role]}
        return [field for field in self.fields if field.name not in named and field.distinct]

    def first_id(self, options: Options) -> str | None:
        """Of the transaction that the first row is in."""
        keys = [self._one(name) for name in options.asked("transaction")]
        if not all(self.size and key.there[0] for key in keys):
            return None
        parts = [key.texts.slice(key.codes[0], 1) for key in keys]
        return (parts[0] if len(parts) == 1 else joined_id(parts))[0].as_py()
