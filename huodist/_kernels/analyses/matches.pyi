from typing import Any

import numpy as np

class Matcher:
    def __init__(self, index: Any, partition: Any, codes: np.ndarray) -> None: ...
    def find(self, first: int, enough: int) -> tuple[np.ndarray, np.ndarray, int]: ...
    def measure(
        self, rows: np.ndarray, patterns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]: ...
