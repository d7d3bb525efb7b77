import numpy as np

from huodist._kernels.measures.table import HeadWalker, HolderTable

SUMS: np.dtype
LARGEST: np.dtype

def occupancies(sums: np.ndarray) -> np.ndarray: ...

class Measurer(HeadWalker):
    def __init__(
        self,
        table: HolderTable,
        offsets: np.ndarray,
        labels: np.ndarray,
        skip: int,
        out: np.ndarray,
        rests: np.ndarray,
        largest: np.ndarray,
        stop: bytearray,
    ) -> None: ...
