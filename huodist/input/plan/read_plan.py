"""What each task is told: which columns to read, and how."""

from collections.abc import Collection, Sequence
from dataclasses import field

from huodist.errors import InputError
from huodist.input.parse.periods import PERIODS
from huodist.input.parse.rows import Rows
from huodist.input.parse.times import times
from huodist.input.plan.headings import find, folded
from huodist.input.plan.joins import JoinedTable, combined
from huodist.input.plan.layout import Layout
from huodist.input.plan.missing import listed
from huodist.input.plan.options import Options
from huodist.model.frozen import Frozen


class ReadPlan(Frozen):
    options: Options
    layout: Layout | None = None  # None asks for every column
    tables: tuple[JoinedTable, ...] = ()
    large: bool = False  # whether skipping row groups is worth loading Arrow's code for it, and with that pandas
    marks: dict[str, str] = field(default_factory=dict)  # the decimal marks that an earlier pass settled
    has_returns: bool = False  # whether an earlier pass met a return, so that the lines which are ruled out matter

    @property
    def matched_quantity(self) -> str | None:
        """The column whose negative cells are returns that are to be matched with sales."""
        return self.layout.columns.get("quantity") if self.layout and self.options.returns != "ignore" else None

    @property
    def wants_all(self) -> bool:
        return self.layout is None or self.options.spread

    def wants(self, name: str) -> bool:
        """Whether to add a column that a file's path gives. In a one-hot or wide table it would pass for an item."""
        if self.options.format == "attributes" or folded(name) in map(folded, self.options.ignore):
            return True
        if self.layout is not None:
            return name in self.layout.own
        return not self.options.spread or folded(name) in map(folded, self.options.mentioned)

    def pick(self, names: Sequence[str], source: str, elsewhere: Collection[str] = ()) -> dict[str, int]:
        """The columns to read from a source, by their names in the first one, with their positions.

        The source's path gives the columns `elsewhere`.
        """
        if self.layout is None or self.wants_all:
            return self._all(names)
        picked = dict(_whole_column(name, names) for name in self.layout.own)
        if lacking := [name for name, at in picked.items() if at is None and name not in elsewhere]:
            raise InputError(
                f"{source} has no column {lacking[0]}, which the first input has. Its columns are: "
                f"{listed(names)}. Name only files that have the same columns."
            )
        if extra := [name for name in names if folded(name) in self.layout.absent]:
            raise InputError(
                f"{source} has a column {extra[0]}, and the first input has none, so their values would "
                "differ in kind. Name only files that have the same columns."
            )
        return {name: at for name, at in picked.items() if at is not None}

    def join(self, rows: Rows) -> tuple[Rows, dict[str, int]]:
        """The rows with the columns of the joined tables, and by each one's flag the lines that it has no row for."""
        unmatched = {}
        for table in self.tables:
            rows, unmatched[table.flag] = table.join(self.derive(rows, *table.on))
        return rows, {flag: count for flag, count in unmatched.items() if count}

    def derive(self, rows: Rows, *names: str | None) -> Rows:
        """The rows with those of these columns that are made from others: periods, and several levels as one."""
        derived = self.layout.derived if self.layout else {}
        for name in names:
            if name not in derived or name in rows.columns:
                continue
            if len(parts := derived[name]) > 1:
                rows = self.derive(rows, *parts)
                cells = combined([rows.columns[part] for part in parts])
            else:
                cells = PERIODS[name.rpartition(":")[2]].of(times(rows, parts[0], self.options.clock))
            rows = rows.adding({name: cells})
        return rows

    def _all(self, names: Sequence[str]) -> dict[str, int]:
        if len(set(names)) < len(names):
            needed = names if self.options.spread else self.options.mentioned
            for name in filter(None, needed):
                find(name, names)  # refuses a name that is there twice
        return {name: at for at, name in enumerate(names)}


def _whole_column(name: str, names: Sequence[str]) -> tuple[str, int | None]:
    """The column and its position. A field such as `lines.sku` is read with its struct."""
    for whole in (name, *(name[:at] for at, letter in enumerate(name) if letter == ".")):
        if (position := find(whole, names)) is not None:
            return whole, position
    return name, None
