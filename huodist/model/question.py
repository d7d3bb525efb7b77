"""What a search is asked, checked and in the terms of one database."""

import math
from typing import Literal

from huodist.model.frozen import Frozen

By = Literal["occupancy", "utility", "support"]
Condensed = Literal["closed", "maximal"]

ANY_LENGTH = 2**31 - 1
MOST_PATTERNS = 20_000_000
MOST_PATTERNS_IN_FOLDER = 10_000_000_000


class Question(Frozen):
    by: By = "occupancy"
    min_support: int = 1
    min_score: float = -math.inf  # the least reported occupancy or utility
    min_length: int = 1
    max_length: int = ANY_LENGTH
    include: tuple[int, ...] = ()  # item codes
    exclude: tuple[int, ...] = ()
    condensed: Condensed | None = None
