from huodist._kernels.common.blocks import Blocks
from huodist._kernels.search.bar import Bar

WIDEST: int

class Harvest:
    too_wide: int
    found: int
    overflowed: bool
    def __init__(self, bar: Bar, blocks: Blocks | None, longest: int, limit: int | None, stop: bytearray) -> None: ...
