import numpy as np

from huodist._kernels.measures.table import HeadWalker, HolderTable

class StratumCounter(HeadWalker):
    def __init__(
        self,
        table: HolderTable,
        offsets: np.ndarray,
        labels: np.ndarray,
        strata: np.ndarray,
        weights: np.ndarray,
        pooled: np.ndarray,
    ) -> None: ...
    def until(self, stop: bytearray) -> StratumCounter: ...
    def meetings(self, rarer: np.ndarray, commoner: np.ndarray, wholes: np.ndarray) -> np.ndarray: ...
