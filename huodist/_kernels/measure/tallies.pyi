import numpy as np

from huodist._kernels.measure.table import HolderTable

class SegmentCounter:
    def __init__(
        self,
        table: HolderTable,
        offsets: np.ndarray,
        labels: np.ndarray,
        segments: np.ndarray | None,
        first: int,
        out: np.ndarray,
        stop: bytearray,
    ) -> None: ...
    def group(self, patterns: np.ndarray, transactions: np.ndarray) -> None: ...
