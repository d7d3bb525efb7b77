from collections.abc import Callable

import numpy as np

from huodist._kernels.search.writers import Writer

MOST_WORDS: int

class KeyWriter(Writer):
    def __init__(
        self, sink: Callable[[np.ndarray], None], codes: np.ndarray, ranks: np.ndarray, most_support: int, scored: bool
    ) -> None: ...

def words_of(items: int, most_support: int, scored: bool) -> int: ...
def deal(
    keys: np.ndarray, lowest: int, shift: int, ranges: np.ndarray, cursors: np.ndarray, out: np.ndarray | None = None
) -> None: ...
def sort(keys: np.ndarray, spare: np.ndarray) -> None: ...
def unpack(
    keys: np.ndarray, codes: np.ndarray, most_support: int, scored: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
