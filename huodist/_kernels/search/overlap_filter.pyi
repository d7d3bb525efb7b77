import numpy as np

class OverlapFilter:
    def __init__(
        self,
        starts: np.ndarray,
        rows: np.ndarray,
        lengths: np.ndarray,
        allowed: np.ndarray,
        spent: np.ndarray,
        longest: int,
    ) -> None: ...
