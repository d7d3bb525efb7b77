import numpy as np

def uncovered(
    offsets: np.ndarray, items: np.ndarray, rows: np.ndarray, groups: np.ndarray, stop: bytearray
) -> np.ndarray: ...
