from enum import IntEnum

import numpy as np

class Fault(IntEnum):
    NONE = 0
    BAD_ITEM = 1
    BAD_NUMBER = 2
    BAD_FIELDS = 3
    BAD_COUNT = 4
    LOW_TOTAL = 5
    BAD_TIME = 6

class Parser:
    offsets: np.ndarray
    items: np.ndarray
    values: np.ndarray
    times: np.ndarray
    names: np.ndarray
    def __init__(self, text: bytes, valued: bool, timed: bool, time_first: bool, named: bool, tabbed: bool) -> None: ...
    def run(self, most_lines: int, skip_invalid: bool) -> Fault: ...
