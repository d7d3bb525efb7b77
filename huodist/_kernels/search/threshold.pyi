_Rank = tuple[float, int, int]

class RisingThreshold:
    def __init__(
        self,
        by: str,
        min_support: int,
        min_score: float,
        min_length: int,
        max_length: int,
        condensed: bool,
        unit: float,
        top: int,
        last: _Rank | None,
        ceiling: _Rank | None,
        summing: bool = False,
    ) -> None: ...
