import numpy as np

CELLS: dict[str, np.dtype]
ENTRY: np.dtype
SPARE_CELLS: int
HAS_AVX2: bool

class Scan:
    def __init__(
        self,
        offsets: np.ndarray,
        items: np.ndarray,
        values: np.ndarray,
        unlisted: np.ndarray,
        scale: float,
        totals: np.ndarray = ...,
    ) -> None: ...
    def __len__(self) -> int: ...
    def supports(self, item_count: int) -> np.ndarray: ...
    def weighted_utilities(self, item_count: int) -> np.ndarray: ...
    def revise(self, by: str, labels: np.ndarray, label_count: int, cells: np.ndarray) -> int: ...

def index(by: str, cells: np.ndarray, start: int, stop: int, entries: np.ndarray, ends: np.ndarray) -> np.ndarray: ...
