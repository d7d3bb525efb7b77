"""The main speed ideas of the search. Each can be switched off, to measure what it gains. None changes a result."""

from typing import NamedTuple


class Techniques(NamedTuple):
    """docs/algorithm.md explains them."""

    dropping_infrequent: bool = True
    lubuo: bool = True
    ubuo: bool = True
    merged_rows: bool = True
    perfect_items: bool = True
    uncopied_leaves: bool = True
    avx2: bool = True
    shared_levels: bool = True
    packed_keys: bool = True


ALL_TECHNIQUES = Techniques()
