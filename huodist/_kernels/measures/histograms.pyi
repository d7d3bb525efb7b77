import numpy as np

from huodist._kernels.measures.table import HeadWalker, HolderTable

class SizeCounter(HeadWalker):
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
