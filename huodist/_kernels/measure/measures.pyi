from collections.abc import Container
from typing import Any

import numpy as np

MEASURES: np.dtype
LARGEST: np.dtype

class Walk:
    def __init__(
        self,
        index: Any,
        offsets: np.ndarray,
        labels: np.ndarray,
        skip: int,
        wanted: Container[str],
        scale: float,
        measures: np.ndarray,
        largest: np.ndarray,
        stop: bytearray,
    ) -> None: ...
    def group(self, patterns: np.ndarray, transactions: np.ndarray) -> None: ...
