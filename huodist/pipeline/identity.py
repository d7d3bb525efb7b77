"""What a resumed job must have in common with the one that it continues."""

import hashlib

import numpy as np

from huodist.database.transactions import Transactions
from huodist.model.request import Request
from huodist.results.folder import Identity

_FREE = ("given", "max_patterns")  # these don't decide the rows
_FLAGS = {"condensed": "--closed or --maximal"}


def identity_of(transactions: Transactions, request: Request, details: bool) -> Identity:
    """The input's digest, and each option by its flag. They count by value, so 30% is 0.3."""
    options = {name: value for name, value in vars(request).items() if name not in _FREE}
    options |= {"include": sorted(request.include), "exclude": sorted(request.exclude), "details": details}
    flags = {_FLAGS.get(name, f"--{name.replace('_', '-')}"): str(value) for name, value in options.items()}
    return {"the input": _digest(transactions), **flags}


def _digest(data: Transactions) -> str:
    """The same for the same transactions, wherever their files are and however they are split."""
    digest = hashlib.sha256(str(data.decimals).encode())
    for numbers in (data.offsets, data.items, data.values, data.unlisted, data.customers, data.segments):
        digest.update(b"-" if numbers is None else hashlib.sha256(np.ascontiguousarray(numbers).data).digest())
    for labels in (data.item_ids, data.names, data.segment_ids):
        digest.update(b"-" if labels is None else f"{labels.type} {labels.to_pylist()}".encode())
    return digest.hexdigest()
