import numpy as np

class CustomerFilter:
    def __init__(
        self, starts: np.ndarray, lists: np.ndarray, customers: np.ndarray, least: int, longest: int
    ) -> None: ...
