import numpy as np

class Sides:
    def __init__(self, count: int, entries: int) -> None: ...
    def sets(self) -> tuple[np.ndarray, np.ndarray]: ...
    def add(self, starts: np.ndarray, labels: np.ndarray, masks: np.ndarray) -> np.ndarray: ...

def branches(ties: np.ndarray, length: int) -> np.ndarray: ...

class BySize:
    def __init__(
        self, histograms: np.ndarray, lengths: np.ndarray, baskets: np.ndarray, sizes: np.ndarray, variety: np.ndarray
    ) -> None: ...
    def highest(
        self,
        starts: np.ndarray,
        lefts: np.ndarray,
        rights: np.ndarray,
        members: np.ndarray,
        factors: np.ndarray,
        addends: np.ndarray,
    ) -> np.ndarray: ...
