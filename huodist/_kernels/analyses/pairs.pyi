from typing import Any

import numpy as np

_Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

def count_steps(partition: Any, item_count: int, lefts: np.ndarray) -> np.ndarray: ...
def count_pairs(
    partition: Any,
    weights: np.ndarray,
    item_count: int,
    extents: np.ndarray | None,
    lefts: np.ndarray,
    steps: np.ndarray,
    earlier: Any,
    ranking: Any,
    stop: bytearray,
) -> _Arrays: ...
def add_pairs(left: Any, right: Any, item_count: int, ranking: Any) -> _Arrays: ...
def sum_over_baskets(partition: Any, pairs: Any, ranking: Any) -> _Arrays: ...
def share_out(pairs: Any, order: np.ndarray, page: int, most_pages: int, most: int) -> np.ndarray: ...
