from typing import Any

import numpy as np

from huodist._kernels.common.blocks import Blocks

_Runs = tuple[np.ndarray, np.ndarray]

SORTERS: tuple[str, ...]

class Deriver:
    found: int
    def __init__(
        self, derivation: Any, blocks: Blocks | None, last: np.ndarray, limit: int, stop: bytearray
    ) -> None: ...
    def run(self, rows: np.ndarray) -> None: ...

def sides(offsets: np.ndarray, items: np.ndarray) -> tuple[_Runs, _Runs]: ...
