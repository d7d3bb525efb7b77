"""Small tables, as dataclasses of arrays that are in step."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Self

import numpy as np

from huodist.model.arrays import Counts
from huodist.model.frozen import Frozen


class InStep(Frozen):
    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, rows: Counts) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))
