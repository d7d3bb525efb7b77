import numpy as np

def take(
    offsets: np.ndarray, items: np.ndarray, values: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
