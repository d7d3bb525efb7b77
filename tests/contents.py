"""What a `Transactions` holds, in plain Python."""


def baskets_of(transactions):
    """A dict of item to value for each transaction. The value that no item has is under None."""
    items, values = transactions.item_ids.to_pylist(), (transactions.whole().values / transactions.unit).tolist()
    codes, offsets = transactions.whole().items.tolist(), transactions.whole().offsets.tolist()
    baskets = [
        {items[codes[entry]]: values[entry] for entry in range(offsets[at], offsets[at + 1])}
        for at in range(len(transactions))
    ]
    for at in () if transactions.whole().unlisted is None else transactions.whole().unlisted.nonzero()[0]:
        baskets[at][None] = transactions.whole().unlisted[at] / transactions.unit
    return baskets


def by_id(transactions):
    return dict(zip(transactions.whole().ids.to_pylist(), baskets_of(transactions), strict=True))


def names_of(transactions):
    return dict(zip(transactions.item_ids.to_pylist(), transactions.names.to_pylist(), strict=True))


def left_out(transactions, word):
    """The count and the value of what was left out for the reason with this word."""
    [found] = [part for part in transactions.origin.left_out if word in part.reason]
    return found.count, found.value


def kept(transactions, word):
    """The same of what was odd, and was kept."""
    [found] = [part for part in transactions.origin.kept if word in part.reason]
    return found.count, found.value


def bits_of(transactions):
    """Everything that mining depends on, to compare bit for bit."""
    arrays = (
        transactions.whole().offsets,
        transactions.whole().items,
        transactions.whole().values,
        transactions.whole().unlisted,
    )
    ids = (transactions.whole().ids.to_pylist(), transactions.item_ids.to_pylist())
    return [None if array is None else array.tobytes() for array in arrays], transactions.decimals, ids
