from typing import Any

import numpy as np

from huodist._kernels.analyses.lattice import Itemsets
from huodist._kernels.common.blocks import Blocks

_Runs = tuple[np.ndarray, np.ndarray]

SORTERS: tuple[str, ...]

class Deriver:
    found: int
    def __init__(
        self,
        itemsets: Itemsets,
        on_left: np.ndarray,
        on_right: np.ndarray,
        by: str,
        min_confidence: dict[str, Any],
        min_lift: dict[str, Any],
        min_improvement: dict[str, Any] | None,
        max_consequent: int,
        supersets: _Runs | None,
        blocks: Blocks | None,
        last: np.ndarray,
        limit: int,
        stop: bytearray,
    ) -> None: ...
    def run(self, rows: np.ndarray) -> None: ...

def sides(offsets: np.ndarray, items: np.ndarray) -> tuple[_Runs, _Runs]: ...
