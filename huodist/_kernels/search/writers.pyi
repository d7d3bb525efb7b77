from huodist._kernels.common.blocks import Blocks

class Writer:
    def flush(self) -> None: ...

class ItemWriter(Writer):
    def __init__(self, blocks: Blocks, longest: int) -> None: ...
