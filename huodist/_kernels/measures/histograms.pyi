import numpy as np

from huodist._kernels.measures.table import HeadWalker, HolderTable

def count_by_class(offsets: np.ndarray, items: np.ndarray, classes: np.ndarray, out: np.ndarray) -> None: ...
def count_pairs(
    pairs: np.ndarray,
    rarer: np.ndarray,
    commoner: np.ndarray,
    starts: np.ndarray,
    holders: np.ndarray,
    classes: np.ndarray,
    out: np.ndarray,
) -> None: ...

class SizeCounter(HeadWalker):
    def __init__(
        self,
        table: HolderTable,
        offsets: np.ndarray,
        labels: np.ndarray,
        classes: np.ndarray,
        out: np.ndarray,
        stop: bytearray,
    ) -> None: ...
