import numpy as np

CELLS: dict[str, np.dtype]
ENTRY: np.dtype
SPARE_CELLS: int
HAS_AVX2: bool

class Scan:
    def __init__(self, transactions: object, chosen: np.ndarray, scale: float) -> None: ...
    def supports(self, item_count: int) -> np.ndarray: ...
    def weighted_utilities(self, item_count: int) -> np.ndarray: ...
    def build(
        self, by: str, labels: np.ndarray, cells: np.ndarray, start: int, entries: np.ndarray, ends: np.ndarray
    ) -> tuple[int, np.ndarray]: ...
