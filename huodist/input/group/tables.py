"""Small tables, as dataclasses whose fields are columns of equal length."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Self

import numpy as np
import pyarrow as pa

from huodist.model.arrays import Counts, to_arrow
from huodist.model.frozen import Frozen


class ArrayTable(Frozen):
    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*((pa.concat_arrays if isinstance(it[0], pa.Array) else np.concatenate)(it) for it in columns))

    def __getitem__(self, rows: Counts) -> Self:
        columns = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(it.take(to_arrow(rows)) if isinstance(it, pa.Array) else it[rows] for it in columns))
