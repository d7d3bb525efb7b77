import numpy as np

from huodist._kernels.common.blocks import Blocks

class Writer:
    def flush(self) -> None: ...

class ItemWriter(Writer):
    def __init__(self, blocks: Blocks, longest: int) -> None: ...

class GridWriter(Writer):
    def __init__(self, supports: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> None: ...
