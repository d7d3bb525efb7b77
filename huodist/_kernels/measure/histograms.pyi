import numpy as np

from huodist._kernels.measure.table import HolderTable

class SizeCounter:
    def __init__(
        self,
        table: HolderTable,
        offsets: np.ndarray,
        labels: np.ndarray,
        sizes: np.ndarray,
        classes: np.ndarray,
        out: np.ndarray,
        stop: bytearray,
    ) -> None: ...
    def group(self, sets: np.ndarray, transactions: np.ndarray) -> None: ...
