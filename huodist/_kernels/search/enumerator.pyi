from huodist._kernels.search.customer_filter import CustomerFilter
from huodist._kernels.search.overlap_filter import OverlapFilter
from huodist._kernels.search.threshold import RisingThreshold
from huodist._kernels.search.writers import Writer

WIDEST: int

class Enumerator:
    too_wide: int
    found: int
    overflowed: bool
    def __init__(
        self,
        threshold: RisingThreshold,
        writer: Writer | None,
        longest: int,
        limit: float,
        stop: bytearray,
        overlap: OverlapFilter | None = None,
        customers: CustomerFilter | None = None,
    ) -> None: ...
