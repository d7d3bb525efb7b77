"""Messages that finish the job: the columns that there are, and a call that would work.

Only these suggestions guess from names and types. A run never does.
"""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.input.parse.amounts import read_text
from huodist.input.parse.cells import TEXT, decoded, filled, plain
from huodist.input.parse.rows import Rows
from huodist.input.plan.options import ROLES, VALUE_ROLES, Options
from huodist.model.kinds import is_list, is_number, is_text
from huodist.model.text import abridged

Named = Mapping[str, tuple[str, ...]]

_SALE = "invoice|order|transaction|basket|receipt|ticket|bill|session|cart|txn|trans|sale|bon|beleg"
_PRODUCT = "stock|sku|item|product|article|artikel"
_ID = "(id|no|nr|num|number|code|key)"
_LIKELY_NAMES = {
    "transaction": (f"^({_SALE})s?{_ID}?$", "^(tid|index)$", f"({_SALE}).*{_ID}$", f"^{_ID}$"),
    "item": (f"^({_PRODUCT})s?{_ID}?$", "^(upc|ean|gtin|barcode|plu|asin)$", _PRODUCT, "description"),
    "name": (f"^({_PRODUCT})(name|title|desc)", "^(description|name|title)s?$"),
    "utility": ("^(utility|utilities|sales|revenue|amount|total|value)s?$", "^(line|net|sales).*(total|value|amount)"),
    "quantity": ("^(quantity|quantities|qty|units|menge)$", "quantit|qty"),
    "price": ("^(unit)?prices?$", "price|preis"),
}
_MOST_LISTED = 40


def numeric_columns(rows: Rows, taken: Collection[str] = ()) -> list[str]:
    """The columns that could hold values. Not pandas' row number, nor the ids that `convert` writes."""
    return [
        name
        for name, column in rows.columns.items()
        if name not in taken
        and not re.fullmatch(r"|index|customer|segment|Unnamed: 0|__index_level_\d+__", name)
        and _is_numeric(column, name in rows.untyped)
    ]


def missing_columns(
    missing: Mapping[str, str], sample: Rows, products: Rows | None, options: Options, named: Named
) -> InputError:
    wanted = " and ".join(f"{name} (for {flag})" for flag, name in missing.items())
    lines = [f"{sample.spans[0].source} has no column {wanted}.", *_listing(sample, products)]
    guesses = _guess(sample, products, options, named)
    if options.format in ("baskets", "spmf"):
        pass
    elif not named and (shape := _other_shape(sample, guesses)):
        lines += [shape[0], _call(options, {}, {"format": shape[1]})]
    elif set(missing) <= {f"--{role}" for role in _LIKELY_NAMES}:
        blanks = {flag[2:]: ("COLUMN",) for flag in missing}
        if "item" in guesses and is_list(sample.columns.get(guesses["item"][0], pa.nulls(0)).type):
            blanks.pop("transaction", None)
        lines += ["Name the columns, for instance:", _call(options, blanks | guesses)]
    return InputError("\n".join(lines))


def unnamed_values(unnamed: Sequence[str], sample: Rows, products: Rows | None, options: Options, named: Named) -> str:
    guesses = _guess(sample, products, options, named)
    values = {role: guesses[role] for role in VALUE_ROLES if role in guesses} or {"utility": (unnamed[0],)}
    return "\n".join(
        [
            f"Each line's value is needed, and {', '.join(unnamed[:_MOST_LISTED])} might hold it.",
            *_listing(sample, products),
            "Give --utility, or --quantity and --price, or --no-values to count each line as 1:",
            _call(options, {**named, **values}),
        ]
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join(abridged([name[:60] for name in names], _MOST_LISTED))


def _listing(sample: Rows, products: Rows | None) -> list[str]:
    lines = [f"The columns are: {listed(list(sample.columns))}"]
    return lines if products is None else [*lines, f"--products has: {listed(list(products.columns))}"]


def _is_numeric(column: pa.Array, untyped: bool) -> bool:
    if untyped and pa.types.is_dictionary(column.type):  # from the names of folders
        return False
    column = decoded(plain(column.flatten()) if is_list(column.type) else column)
    if not (untyped and is_text(column.type)):
        return is_number(column.type)
    there = filled(column)
    return bool(there.any() and np.isfinite(read_text(column, ".", strict=False)[0][there]).mean() >= 0.5)


def _guess(sample: Rows, products: Rows | None, options: Options, named: Named) -> dict[str, tuple[str, ...]]:
    parts = [sample] if products is None else [sample, products]
    names = [name for rows in parts for name in rows.columns]
    numeric = [name for rows in parts for name in numeric_columns(rows)]
    guesses = dict(named)
    for role, patterns in _LIKELY_NAMES.items():
        if (role == "price" and "utility" in guesses) or (role == "utility" and "price" in guesses):
            continue
        taken = {name.casefold() for chosen in guesses.values() for name in chosen}
        free = [name for name in (numeric if role in VALUE_ROLES else names) if name.casefold() not in taken]
        likely = [name for pattern in patterns for name in free if re.search(pattern, _letters(name))]
        if role not in guesses and likely:
            guesses[role] = (likely[0],)
    lists = [name for name, column in sample.columns.items() if is_list(column.type)]
    return {"item": (lists[0],)} | guesses if lists else guesses


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.casefold())


def _other_shape(sample: Rows, guesses: Named) -> tuple[str, str] | None:
    columns = list(sample.columns.values())
    if len(columns) > 1 and all(map(_is_yes_or_no, columns[1:])):
        return "It looks like a column for each item. If so:", "onehot"
    if sample.separator and not ("transaction" in guesses and "item" in guesses):
        ragged = not filled(columns[-1]).all() or len(columns) == 1
        if ragged or not guesses:
            return "If each line lists the items of a basket, with no header:", "baskets"
    return None


def _is_yes_or_no(column: pa.Array) -> bool:
    if pa.types.is_nested(column.type) or not len(column):
        return pa.types.is_boolean(column.type)
    seen = set(decoded(column).unique()[:4].cast(TEXT, safe=False).to_pylist())
    return {(text or "").strip().lower() for text in seen} <= {"", "0", "1", "true", "false"}


def _call(options: Options, columns: Named, more: Mapping[str, str] | None = None) -> str:
    """The user's command with these columns, or in Python the call of `read`."""
    given = {role: columns[role] for role in ROLES if role in columns}
    given |= {name: (value,) for name, value in (more or {}).items()}
    if options.command:
        flags = [word for role, names in given.items() for name in names for word in (f"--{role}", name)]
        return f"  {shlex.join([*options.command, *flags])}"
    keywords = (f"{role}={names[0] if len(names) == 1 else list(names)!r}" for role, names in given.items())
    return f"  huodist.read(..., {', '.join(keywords)})"
