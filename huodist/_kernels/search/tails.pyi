import numpy as np

def count_pairs(plain_cells: np.ndarray, entries: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray: ...
def project(
    by: str,
    cells: np.ndarray,
    entries: np.ndarray,
    starts: np.ndarray,
    low: int,
    high: int,
    frequent: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
) -> int: ...
def index(
    by: str,
    labels: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    start: int,
    entries: np.ndarray,
    cursors: np.ndarray,
    reach: np.ndarray,
) -> int: ...
def add_to_table(offsets: np.ndarray, items: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> None: ...
