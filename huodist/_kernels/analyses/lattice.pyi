import numpy as np

SLOT: np.dtype

class Itemsets:
    def __init__(
        self,
        offsets: np.ndarray,
        items: np.ndarray,
        supports: np.ndarray,
        keys: np.ndarray,
        item_keys: np.ndarray,
        slots: np.ndarray,
    ) -> None: ...

def keys(item_keys: np.ndarray, offsets: np.ndarray, items: np.ndarray) -> np.ndarray: ...
def fill(itemsets: Itemsets) -> bool: ...
def rows(itemsets: Itemsets, wanted: np.ndarray) -> np.ndarray: ...
def subsets(itemsets: Itemsets) -> np.ndarray: ...
def invert(offsets: np.ndarray, values: np.ndarray, order: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]: ...
