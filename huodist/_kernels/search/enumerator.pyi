from huodist._kernels.search.threshold import Threshold
from huodist._kernels.search.writers import Writer

WIDEST: int

class Enumerator:
    too_wide: int
    found: int
    overflowed: bool
    def __init__(
        self, threshold: Threshold, writer: Writer | None, longest: int, limit: float, stop: bytearray
    ) -> None: ...
