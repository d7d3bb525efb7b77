import numpy as np

from huodist._kernels.measures.table import HeadWalker, HolderTable

class SegmentCounter(HeadWalker):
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

class LastFinder(HeadWalker):
    def __init__(
        self,
        table: HolderTable,
        offsets: np.ndarray,
        labels: np.ndarray,
        times: np.ndarray | None,
        out: np.ndarray,
        stop: bytearray,
    ) -> None: ...
