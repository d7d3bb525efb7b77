from typing import Any

import numpy as np

from huodist._kernels.analyses.lattice import Itemsets

_Runs = tuple[np.ndarray, np.ndarray]

class Editor:
    holds: np.ndarray
    def __init__(
        self,
        itemsets: Itemsets,
        subsets: np.ndarray,
        tree: tuple[np.ndarray, ...],
        baskets: _Runs,
        holders: _Runs,
        had: np.ndarray,
        needed: np.ndarray,
        moves: bool,
        stop: bytearray,
    ) -> None: ...
    def hide(self, rows: np.ndarray, baskets: np.ndarray) -> bool: ...
    def place(self, baskets: np.ndarray) -> bool: ...

def least_supports(transactions: int, min_support: int, min_confidence: dict[str, Any]) -> np.ndarray: ...
