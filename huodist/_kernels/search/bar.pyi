Rank = tuple[float, int, int]

class Bar:
    def __init__(self, question: object, unit: float, top: int, last: Rank | None, ceiling: Rank | None) -> None: ...
