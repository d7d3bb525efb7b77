"""Finding the items that a user names, by id or by name."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.database.items import conflict
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import strings
from huodist.model.options import check

Item = str | int
Items = Item | Iterable[Item] | None

CONFLICT = "one stands over the other, or they have the same value for --across"

_MOST_COMPARED = 20_000  # ids and names that are searched for near misses


def as_texts(items: Items) -> tuple[str, ...]:
    """One item or several, as text, in the way that --include takes them."""
    return check("include", items) or ()


def find_items(flag: str, wanted: Sequence[str], data: Transactions, *, namesakes: bool = False) -> tuple[int, ...]:
    """The ascending codes of these items. A match by id wins over one by name, and exact case wins over any case.

    A name that several items have is an error, unless `namesakes` asks for them all.
    """
    if not wanted:
        return ()
    texts, asked = data.item_ids.cast(pa.string()), strings(wanted)
    exact = pc.indices_nonzero(pc.is_in(texts, asked))
    if len(exact) == len(set(wanted)):  # each segment asks anew, and a long catalog is slow in Python
        return tuple(exact.to_pylist())
    ids = texts.to_pylist()
    names = [] if data.names is None else data.names.to_pylist()
    found: set[int] = set()
    for text in wanted:
        codes = _matches(text, ids, names)
        if not codes:
            raise InputError(f"{flag} {text!r} is no item's id or name. {_suggestion(text, ids, names)}")
        if len(codes) > 1 and not namesakes:
            some = ", ".join(ids[code] for code in codes[:10])
            raise InputError(f"{flag} {text!r} fits {len(codes):,} items. Give one of their ids: {some}.")
        found.update(codes)
    return tuple(sorted(found))


def find_in_focus(flag: str, wanted: Sequence[str], data: Transactions) -> tuple[int, ...]:
    """The codes of the items that every row must hold. They must meet --focus, and must not conflict."""
    found = find_items(flag, wanted, data)
    if outside := found and set(found).intersection(data.out_of_focus):
        item = data.item_ids[min(outside)].as_py()
        raise InputError(f"The item {item!r} of {flag} doesn't meet --focus. Widen --focus, or choose another item.")
    if (extents := data.items.extents) is not None:
        codes = np.array(found, np.int32)
        for pair in np.argwhere(np.triu(conflict(extents, codes[:, None], codes), 1))[:1]:
            one, other = (data.item_ids[code].as_py() for code in codes[pair].tolist())
            raise InputError(f"No row holds both {one!r} and {other!r} of {flag}: {CONFLICT}. Leave one out.")
    return found


def _matches(text: str, ids: list[str], names: list[str]) -> list[int]:
    for plain in (str, folded_label):
        for labels in (ids, names):
            wanted = plain(text)
            if codes := [code for code, label in enumerate(labels) if plain(label) == wanted]:
                return codes
    return []


def _suggestion(text: str, ids: list[str], names: list[str]) -> str:
    from difflib import get_close_matches

    codes = {folded_label(label): code for labels in (names, ids) for code, label in enumerate(labels)}
    wanted = folded_label(text)
    containing = sorted((label for label in codes if wanted in label), key=len)
    close = containing[:5] or get_close_matches(wanted, list(codes)[:_MOST_COMPARED], n=5, cutoff=0.5)
    shown = [f"{ids[codes[label]]} ({names[codes[label]]})" if names else ids[codes[label]] for label in close]
    return f"The closest are: {', '.join(shown)}." if shown else "`huodist describe` shows the main items."


def folded_label(text: str) -> str:
    return text.strip().casefold()
