import numpy as np

class HolderTable:
    def __init__(
        self,
        offsets: np.ndarray,
        items: np.ndarray,
        values: np.ndarray,
        unlisted: np.ndarray,
        totals: np.ndarray,
        signed: bool,
        customers: np.ndarray,
        items_by_label: np.ndarray,
        scale: float,
    ) -> None: ...

class HeadWalker:
    def run(
        self, patterns: np.ndarray, bounds: np.ndarray, heads: np.ndarray, starts: np.ndarray, holders: np.ndarray
    ) -> None: ...
