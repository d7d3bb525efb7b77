import numpy as np

def count_lines(starts: np.ndarray, transactions: np.ndarray, lengths: np.ndarray) -> None: ...
def agree(transactions: np.ndarray, codes: np.ndarray, chosen: np.ndarray) -> int: ...
def place_runs(starts: np.ndarray, runs: np.ndarray, cursors: np.ndarray) -> None: ...
def spread_items(
    starts: np.ndarray, places: np.ndarray, items: np.ndarray, codes: np.ndarray, out: np.ndarray
) -> None: ...
def spread_amounts(
    starts: np.ndarray, places: np.ndarray, amounts: np.ndarray, unit: float, out: np.ndarray
) -> None: ...

class Summer:
    end: int
    def __init__(
        self,
        items: np.ndarray,
        values: np.ndarray,
        quantities: np.ndarray,
        unlisted: np.ndarray,
        exact: bool,
        longest: int,
    ) -> None: ...
    def run(self, offsets: np.ndarray, lengths: np.ndarray) -> None: ...
