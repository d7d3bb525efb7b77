from typing import Any

class Table:
    def __init__(self, index: Any, weighs: bool, has_customers: bool, scale: float) -> None: ...
