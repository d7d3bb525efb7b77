import numpy as np

def distinct(
    offsets: np.ndarray, items: np.ndarray, numerator: int, denominator: int, limit: int, repeats: int | None = None
) -> np.ndarray: ...
