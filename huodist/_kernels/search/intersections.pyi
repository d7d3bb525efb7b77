import numpy as np

def shared_may_reach(
    starts: np.ndarray,
    holders: np.ndarray,
    weights: np.ndarray,
    later: np.ndarray,
    items: np.ndarray,
    first: int,
    baskets: int,
    least: int,
    steps: int,
    stop: bytearray,
) -> bool: ...
