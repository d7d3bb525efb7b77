from collections.abc import Callable

import numpy as np

from huodist._kernels.search.writers import Writer

MOST_WORDS: int

class KeyWriter(Writer):
    def __init__(
        self, sink: Callable[[np.ndarray], None], codes: np.ndarray, ranks: np.ndarray, most_support: int, scored: bool
    ) -> None: ...

def words_of(items: int, most_support: int, scored: bool) -> int: ...
def find_ranges(keys: np.ndarray, bounds: np.ndarray, counts: np.ndarray) -> np.ndarray: ...
def deal(keys: np.ndarray, ranges: np.ndarray, cursors: np.ndarray, out: np.ndarray) -> None: ...
def sort(keys: np.ndarray, spare: np.ndarray) -> None: ...
def unpack(
    keys: np.ndarray, codes: np.ndarray, most_support: int, scored: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
