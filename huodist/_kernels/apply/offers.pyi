from typing import Any

import numpy as np

class Offerer:
    def __init__(self, trie: Any, offered: np.ndarray) -> None: ...
    def for_basket(self, items: list[int], top: int) -> list[int]: ...
    def for_baskets(
        self, partition: Any, codes: np.ndarray, first: int, top: int, enough: int
    ) -> tuple[np.ndarray, np.ndarray, int]: ...
