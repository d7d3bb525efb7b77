import numpy as np

def order(
    offsets: np.ndarray, items: np.ndarray, support: np.ndarray, score: np.ndarray, rows: np.ndarray, item_bits: int
) -> np.ndarray: ...
