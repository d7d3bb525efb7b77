"""Conditions that are given in Python, as Arrow expressions."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.parse.amounts import Numbers
from huodist.input.parse.cells import (
    decoded,
    flags,
    plain,
    present,
    trimmed,
)
from huodist.input.parse.rows import Rows
from huodist.input.parse.times import Clock
from huodist.model.arrays import Flags, to_arrow
from huodist.model.frozen import Frozen


class Expression(Frozen, eq=False):
    """It answers the calls that a `Condition` does."""

    expression: pc.Expression
    flag: str = "--where"
    opposite = None

    def holds(self, rows: Rows, numbers: Numbers, clock: Clock) -> Flags:
        cells = {name: decoded(rows.columns[name]) for name in self.columns_among(rows.columns)}
        texts = [name for name in cells if name in rows.untyped]
        cells |= {name: trimmed(cells[name]) for name in texts}
        with suppress(pa.ArrowException):
            return self._apply(cells, len(rows))
        for name in texts:  # a file without types has numbers as text
            values = numbers.of(rows, name)
            if (np.isnan(values) == ~present(cells[name])).all():
                cells[name] = to_arrow(values, present(cells[name]))
        try:
            return self._apply(cells, len(rows))
        except pa.ArrowException as error:
            raise InputError(
                f"{self.flag} can't apply {self.expression}: {str(error).splitlines()[0].split(' in ')[0]}. "
                "Check the columns' names and types, or give the condition as text."
            ) from None

    def columns_among(self, names: Iterable[str]) -> list[str]:
        """At least the columns that it uses. Arrow has no call that lists them."""
        return [name for name in names if name in str(self.expression)]

    def _apply(self, cells: dict[str, pa.Array], count: int) -> Flags:
        from pyarrow import acero

        table = pa.table(cells or {"": pa.nulls(count)})
        steps = [
            acero.Declaration("table_source", acero.TableSourceNodeOptions(table)),
            acero.Declaration("project", acero.ProjectNodeOptions([self.expression])),
        ]
        return flags(plain(acero.Declaration.from_sequence(steps).to_table(use_threads=False)[0]).cast(pa.bool_()))
