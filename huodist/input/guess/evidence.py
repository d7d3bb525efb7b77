"""The first rows of the input, and what their names and cells show about each column."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial, reduce
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.input.cells.amounts import read_text
from huodist.input.cells.arrow import TEXT, Rows, decoded, flags, merged, present, strings, trimmed, without_nulls
from huodist.input.columns import folded
from huodist.input.lines.shapes import COUNT_FIRST, COUNT_LAST, flattened, records_of
from huodist.input.options import Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.choice import open_sources
from huodist.input.readers.source import RowLoader, Source
from huodist.input.reading import with_joined_columns
from huodist.model.arrays import Counts, Flags, Floats, is_list, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.spelling import joined_id

# ----------------------------------------------------------------------------------------------------------------------
# What a column's name says about its role. Names only propose: the rows decide.

_ID = "(id|no|nr|num|number|nummer|numero|code|codigo|key|ref|reference|uuid)"
_SALE = (
    "(invoice|order|transaction|basket|receipt|ticket|bill|session|cart|txn|trx|trans|sale|purchase|visit|check"
    "|bon|beleg|rechnung|bestellung|bestell|auftrag|commande|facture|pedido|factura|venta|ordine|transaksi)s?"
)
_PRODUCT = (
    "(item|product|prod|article|goods|stock|material|variant|artikel|produkt|produit|producto|produto|articulo)s?"
)
_LABEL = "(name|title|desc|description|detail|label|bezeichnung|libelle|designation|nombre|descripcion)s?"
_PERSON = "(customer|cust|client|member|user|household|buyer|shopper|visitor|patient|kunde|kunden|cliente)s?"
_WORTH = "(sales|revenue|amount|amt|total|subtotal|value|spend|spent|turnover|umsatz|betrag|summe|montant|importe)s?"
_PRICE = "(price|preis|prix|precio|preco|prezzo)s?"

# For each role, patterns of a name's letters, and how surely each speaks for the role, from 3 down.
_PATTERNS: dict[str, dict[str, float]] = {
    "transaction": {
        f"^{_ID}?(de)?{_SALE}{_ID}?$|^tid$": 3,
        f"({_SALE}|document|doc){_ID}$|session$": 2.5,
        f"^({_ID}|name|index)$": 1,
    },
    "item": {
        f"(sku|upc|gtin|barcode)s?{_ID}?$|^(ean|plu|asin|isbn){_ID}?$|{_PRODUCT}({_ID}s?|{_LABEL}|list)?$": 3,
        f"^{_PRODUCT}(purchased|bought|ordered|sold)$|^({_ID}|{_LABEL})(de)?{_PRODUCT}$": 3,
        f"^(lines?)?{_LABEL}$|^(basket|cart)s?$": 2,
        f"{_PRODUCT}|category|department|aisle": 1,
    },
    "name": {f"{_PRODUCT}{_LABEL}$": 3, f"^(lines?)?{_LABEL}$": 2, f"{_PRODUCT}$": 1},
    "quantity": {
        "^(quantity|quantities|qty|menge|anzahl|quantite|cantidad|quantidade)$": 3,
        "quantit|qty|^units(sold)?$": 2,
        "^(count|pieces|pcs|amount)$": 1,
    },
    "price": {
        f"^(unit|item|lineitem|line|lines|product|sales?|selling|einzel)?{_PRICE}(each|perunit|unitaire|unitario)?$": 3,
        f"{_PRICE}$": 2,
        f"{_PRICE}|(item|unit)cost$|^rate$": 1,
    },
    "utility": {
        f"^utilit(y|ies)$|^(net|line|lineitem)({_WORTH})+$": 3,
        f"^({_WORTH})+$|(total|extended|gesamt){_PRICE}$|{_PRICE}total$": 2.5,
        f"{_WORTH}$|^{_WORTH}": 2,
        "^(net)?(profit|margin|cost)s?$": 0.5,
    },
    "customer": {f"^{_ID}?{_PERSON}(unique)?{_ID}?$": 3, f"{_PERSON}{_ID}$|email$|^{_PERSON}name$": 2},
    "time": {f"{_SALE}|created|^(date|time|datetime|timestamp|day|datum|fecha)$": 3},
    "place": {f"^(store|shop|branch|till|register|terminal|pos|outlet|filiale|kasse)({_ID}|name)?$": 3},
    "id": {f"{_ID}$|^(index|unnamed|row|)$|^indexlevel$": 3},
    # Numbers that stand beside a line's value, and are not it.
    "aside": {
        "tax(es)?(amount|value|total|rate)?$|^tax|^vat|vat$|disc|coupon|ship|freight|^fee|fees$|tips?$|refund|compare"
        "|weight|percent|rating|balance|instock|onhand|returned": 3
    },
}


def says(name: str, role: str) -> float:
    """How surely the name speaks for the role, from 0 to 3."""
    letters = re.sub(r"\(.*?\)|[^a-z]", "", normalize("NFKD", name.casefold().replace("#", "no")))
    if not letters and any(map(str.isalnum, name)):  # a number, or another script
        return 0
    last = says(name.rpartition(".")[2], role) if role in ("quantity", "price", "utility") and "." in name else 0
    return max(last, next((weight for form, weight in _PATTERNS[role].items() if re.search(form, letters)), 0))


def is_known(name: str) -> bool:
    """Whether the text is one that headers have."""
    return not re.search(r"\d", name) and any(
        says(name, role) >= 2.5 for role in _PATTERNS if role not in ("aside", "id", "time")
    )


# ----------------------------------------------------------------------------------------------------------------------
# What the cells of a sample show about each column, and about two columns together.

_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?(Z|[A-Z]{3,4}|[-+][\d:]+)?"
_DAY = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ](\d\d|\d{4})|[A-Za-z]{3,9} \d\d?, \d{4})"
_YES_OR_NO = r"(?i)^([01](\.0+)?|true|false|t|f|yes|no|y|n|x|\?|nan)$"
_UNKNOWN = r"^\?$"
_HUGE = 1e100  # below it, nothing that is worked out here overflows
_FEW = 6  # distinct cells
_MOST = 0.9  # of a column's cells, which decide its kind


class Field(Frozen, eq=False):
    """A column of the sample, or several that make one id."""

    names: tuple[str, ...]
    codes: Counts  # each cell's position in `texts`, or -1 if it is blank
    texts: pa.Array  # the distinct cells
    mark: str = "."  # the decimal one

    @classmethod
    def of(cls, name: str, cells: pa.Array, mark: str = ".") -> "Field":
        try:
            coded = without_nulls(trimmed(decoded(cells).cast(TEXT))).dictionary_encode()
        except pa.ArrowException:  # bytes, or a type that has no text
            return cls.blank(name, len(cells))
        codes = np.where(present(coded), to_numpy(coded.indices), -1).astype(np.int64)
        return cls((name,), codes, coded.dictionary, mark)

    @classmethod
    def blank(cls, name: str, size: int) -> "Field":
        return cls((name,), np.full(size, -1), strings([]))

    @property
    def name(self) -> str:
        return self.names[0]

    def says(self, role: str) -> float:
        return says(self.name, role)

    @cached_property
    def there(self) -> Flags:
        return self.codes >= 0

    @cached_property
    def filled(self) -> float:
        return float(self.there.mean()) if len(self.codes) else 0

    @cached_property
    def counts(self) -> Counts:
        return np.bincount(self.codes[self.there], minlength=len(self.texts))

    @property
    def distinct(self) -> int:
        return len(self.texts)

    @property
    def repeats(self) -> bool:
        return bool(self.counts.max(initial=0) > 1)

    def share(self, pattern: str) -> float:
        """The part of the filled cells that match."""
        return self._share(_of_few(_matches, self._few, pattern) if self._few else _matches(self.texts, pattern))

    @cached_property
    def _few(self) -> tuple[str, ...]:
        return tuple(self.texts.to_pylist()) if self.distinct <= _FEW else ()

    def _share(self, texts: Flags) -> float:
        return float(self.counts[texts].sum() / max(self.counts.sum(), 1))

    @cached_property
    def _numbers(self) -> Floats:
        return _of_few(_as_numbers, self._few, self.mark) if self._few else _as_numbers(self.texts, self.mark)

    @cached_property
    def numbers(self) -> Floats:
        """Each cell's number, or NaN."""
        return np.append(self._numbers, np.nan)[self.codes]

    @cached_property
    def kind(self) -> str:
        """One of empty, day, moment, clock, whole, amount and text."""
        if not (known := 1 - self.share(_UNKNOWN)) or not self.distinct:
            return "empty"
        for kind, pattern in (("day", _DAY), ("moment", f"{_DAY}[ T,]+{_CLOCK}"), ("clock", _CLOCK)):
            if self.share(f"^{pattern}$") >= _MOST * known:
                return kind
        if self._share(finite := np.isfinite(self._numbers)) < _MOST * known:
            return "text"
        return "amount" if (self._numbers[finite] % 1).any() or self.share(r"[.,]\d\d$|\p{Sc}") > 0.5 else "whole"

    @property
    def is_number(self) -> bool:
        return self.kind in ("whole", "amount")

    @property
    def is_time(self) -> bool:
        return self.kind in ("day", "moment", "clock")

    @cached_property
    def is_flag(self) -> bool:
        return self.distinct <= 4 and (not self.distinct or self.share(_YES_OR_NO) == 1)

    @cached_property
    def is_code(self) -> bool:
        """Whether its cells look like ids, and not like words."""
        return self.share(r"^\S*\d\S*$") >= 0.8

    @cached_property
    def is_count(self) -> bool:
        """Whether it holds small whole numbers, the lowest of which are the most common, as quantities are."""
        numbers = self.numbers[self.numbers > 0]
        return self.kind == "whole" and bool(len(numbers) and (numbers <= 6).mean() >= 0.5 and numbers.min() == 1)

    @cached_property
    def is_row_number(self) -> bool:
        return self.kind == "whole" and len(self.codes) > 2 and bool((np.diff(self.numbers) == 1).all())

    @property
    def in_order(self) -> bool:
        """Whether it mostly counts upwards."""
        return self.kind == "whole" and len(self.codes) > 1 and bool((np.diff(self.numbers) > 0).mean() >= _MOST)

    @cached_property
    def runs(self) -> int:
        return int(np.count_nonzero(np.diff(self.codes[self.there], prepend=-1)))

    @property
    def in_runs(self) -> bool:
        """Whether equal cells stand together, as the lines of a transaction mostly do."""
        cells = int(self.counts.sum())
        return cells - self.runs >= 0.8 * (cells - self.distinct) > 0

    @cached_property
    def _followers(self) -> tuple[Counts, Counts]:
        """The rows whose cell an earlier row has too, and the last such row for each."""
        order = np.argsort(self.codes, kind="stable")
        same = (np.diff(self.codes[order]) == 0) & self.there[order[1:]]
        return order[1:][same], order[:-1][same]

    def fixes(self, other: "Field") -> float:
        """How often two rows that agree here agree there too, or NaN if no two agree here. A blank agrees."""
        later, earlier = (other.codes[rows] for rows in self._followers)
        return float(((later == earlier) | (later < 0) | (earlier < 0)).mean()) if len(later) else np.nan

    def steadies(self, numbers: Floats, despite: np.ndarray) -> float:
        """How often two rows that agree here have the same number, though they differ in `despite`; or NaN."""
        later, earlier = self._followers
        differ = despite[later] != despite[earlier]
        same = np.isclose(numbers[later[differ]], numbers[earlier[differ]], rtol=0.005)
        return float(same.mean()) if len(same) else np.nan

    def is_numbered_by(self, other: "Field") -> bool:
        """Whether the other column counts the rows of each id here: 1, 2, 3, or 10, 20, 30."""
        if other.kind != "whole" or not self.repeats or not other.filled:
            return False
        later, earlier = (other.numbers[rows] for rows in self._followers)
        lowest = np.full(self.distinct + 1, np.inf)
        np.fmin.at(lowest, self.codes, other.numbers)
        start = np.nanmin(other.numbers)
        if (
            start not in (0, 1, 10, 100, 1000, 10000)
            or (lowest[:-1] == start).mean() < _MOST
            or (later == earlier).mean() > 0.1
        ):
            return False
        highest = np.zeros(self.distinct + 1)
        np.fmax.at(highest, self.codes, other.numbers)
        return bool((highest[:-1] == start + max(start, 1) * (self.counts - 1)).mean() >= _MOST)

    def paired(self, other: "Field") -> "Field":
        """The id that the two columns make together."""
        there = self.there & other.there
        pairs = Field.of("", to_arrow(self.codes * (other.distinct + 1) + other.codes, there))
        return replace(pairs, names=(*self.names, *other.names))

    def within(self, other: "Field") -> bool:
        """Whether nearly every id here has one value there, as a transaction has one day."""
        return self.paired(other).distinct <= 1.05 * self.distinct

    def by_day(self) -> "Field":
        """As `COLUMN:date` names it. Other forms than 2024-12-31 would need a flag, and stay as they are."""
        if self.kind != "moment" or self.share(r"^\d{4}-\d\d-\d\d") < 1:
            return self
        days = pc.utf8_slice_codeunits(self.texts, 0, 10).take(to_arrow(self.codes, self.there))
        return Field.of(f"{self.name}:date", days)


def _matches(texts: pa.Array, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(texts, pattern))


def _as_numbers(texts: pa.Array, mark: str) -> Floats:
    numbers = read_text(texts, mark, strict=False)[0]
    return np.where(np.abs(numbers) < _HUGE, numbers, np.nan)


@lru_cache(maxsize=1024)
def _of_few(function: Callable[[pa.Array, str], np.ndarray], texts: tuple[str, ...], how: str) -> np.ndarray:
    """The thousands of columns of a one-hot table have the same few cells."""
    return function(strings(texts), how)


def best(fields: Sequence[Field], role: str, least: float = 0.1) -> Field | None:
    """The first of the columns whose names speak most surely for the role."""
    return max(
        (field for field in fields if field.says(role) >= least), key=lambda field: field.says(role), default=None
    )


# ----------------------------------------------------------------------------------------------------------------------
# The first rows of the input: as columns to judge, and as a source to try a reading on.

MOST_ROWS = 50_000  # in which ids repeat even if a billion lines are shuffled
_LEAST_ROWS = 200
_MOST_CELLS = 500_000
_MOST_FILES = 200


class Head(Source):
    """The first rows of some input, as its own readers give them. Of a wide table there are fewer."""

    def __init__(self, given: Any, options: Options, rows: int) -> None:
        self._sources, self.most = open_sources(given, options, threads=1)[0][:_MOST_FILES], rows

    def sample(self, plan: ReadPlan) -> Rows | None:
        return next((rows for source in self._sources if (rows := source.sample(plan)) is not None), None)

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        count = 0
        for block in (block for source in self._sources for block in source.head(plan, self.most)):
            rows = block()
            self.most = min(self.most, max(_MOST_CELLS // max(len(rows.columns), 1), _LEAST_ROWS))
            yield partial(_first, rows, self.most - count)
            if (count := count + len(rows)) >= self.most:
                return


def _first(rows: Rows, most: int) -> Rows:
    """As if the source ended there."""
    columns = {name: cells[:most] for name, cells in rows.columns.items()}
    return replace(rows, columns=columns, spans=(replace(rows.spans[0], count=min(most, len(rows))),))


def _wrapper(rows: Rows, options: Options) -> str | None:
    """The list of records that is all of a file such as {"orders": [...]}. One order has an id beside its lines."""
    lists = [name for name, cells in rows.columns.items() if is_list(cells.type)]
    lists = [name for name in lists if pa.types.is_struct(rows.columns[name].type.value_type)]
    is_order = "transaction" in options.columns or any(
        says(name, "transaction") for name in set(rows.columns) - {*lists}
    )
    return lists[0] if len(rows) == len(lists) == 1 and not is_order and not options.joins else None


class Held(Source):
    """Rows that were read already."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def blocks(self, plan: ReadPlan) -> Iterator[RowLoader]:
        names = list(self._rows.columns)
        picked = plan.pick(names, self._rows.spans[0].source)
        yield partial(replace, self._rows, columns={name: self._rows.columns[names[at]] for name, at in picked.items()})


class Sample(Frozen):
    rows: Rows
    options: Options  # that it was read with
    whole: bool  # whether the input has no more rows
    fields: tuple[Field, ...]  # the columns of plain values, also joined ones, without the rows that are blank in all
    wrapped: Rows | None = None  # the one record that these rows were taken from

    @classmethod
    def of(cls, given: Any, options: Options, most: int = MOST_ROWS) -> "Sample | None":
        """None if the input has no rows."""
        head = Head(given, options, most)
        rows = next(merged(block() for block in head.blocks(ReadPlan(options))), None)
        if not rows:
            return None
        sample = cls.of_rows(flattened(rows), options, len(rows) < head.most)
        if root := _wrapper(rows, options):
            inner = records_of(
                sample.rows.without(name for name in sample.rows.columns if root + "." not in name), root
            )
            spans = (replace(inner.spans[0], count=len(inner), numbers=None),)
            return replace(cls.of_rows(replace(inner, spans=spans, picked=None), options, True), wrapped=rows)
        if not options.joins or sample.lists:
            return sample
        items = options.columns.get("item") or sorted(rows.columns, key=lambda name: -says(name, "item"))
        joined = cls.of_rows(with_joined_columns(sample.rows, options, items), options, sample.whole)
        return replace(joined, rows=sample.rows)

    @classmethod
    def of_rows(cls, rows: Rows, options: Options, whole: bool) -> "Sample":
        mark = options.decimal or ("," if rows.separator == ";" else ".")
        fields = [Field.of(name, cells, mark) for name, cells in rows.columns.items() if not is_list(cells.type)]
        if rows.untyped and fields and not (used := np.logical_or.reduce([field.there for field in fields])).all():
            fields = [replace(field, codes=field.codes[used]) for field in fields]
        return cls(rows, options, whole, tuple(fields))

    def source(self, given: Any, options: Options) -> Source:
        """The same rows for a run with these options. Only in text do they change what a reader gives."""
        return (
            Head(given, options, len(self.rows)) if self.rows.separator else Held(flattened(self.wrapped or self.rows))
        )

    @property
    def lists(self) -> list[str]:
        return [name for name, cells in self.rows.columns.items() if is_list(cells.type)]

    @property
    def size(self) -> int:
        return len(self.fields[0].codes) if self.fields else len(self.rows)

    @property
    def can_lack_header(self) -> bool:
        named = self.options.no_header or self.options.columns or self.options.where
        return bool(self.fields) and not named and self.rows.untyped.issuperset(self.rows.columns)

    def spelled(self, name: str) -> str | None:
        """The name as the input has it."""
        names = [own for own in (*self.lists, *(field.name for field in self.fields)) if folded(own) == folded(name)]
        return name if name in names else next(iter(names), None)

    def named(self, role: str) -> Field | None:
        """The column that the options name for the role. One that isn't here, such as a list, is blank."""
        return self.field(names) if (names := self.options.columns.get(role)) else None

    def field(self, names: Iterable[str]) -> Field:
        return reduce(Field.paired, map(self._one, names))

    def _one(self, name: str) -> Field:
        own = self.spelled(name) or self.spelled(name.removesuffix(":date"))
        if field := next((field for field in self.fields if field.name == own), None):
            return field if self.spelled(name) else field.by_day()
        return Field.blank(own or name, self.size)

    @cached_property
    def with_defaults(self) -> "Sample":
        """As if the user had named the columns that are called `transaction` and `item`."""
        defaults = {role: (name,) for role in ("transaction", "item") if (name := self.spelled(role))}
        return replace(self, options=replace(self.options, columns=defaults | self.options.columns))

    @cached_property
    def free(self) -> list[Field]:
        """The columns that hold something, and that aren't named for a part of a line."""
        roles = self.options.columns.keys() - {"customer", "time", "per", "level"}
        named = {self.spelled(name) for role in roles for name in self.options.columns[role]}
        return [field for field in self.fields if field.name not in named and field.distinct]

    def first_id(self, options: Options) -> str | None:
        """Of the transaction that the first row is in."""
        keys = [self._one(name) for name in options.asked("transaction")]
        if not all(self.size and key.there[0] for key in keys):
            return None
        parts = [key.texts.slice(key.codes[0], 1) for key in keys]
        return (parts[0] if len(parts) == 1 else joined_id(parts))[0].as_py()


# ----------------------------------------------------------------------------------------------------------------------
# Whether cells hold items: several in one cell, or one in each cell across a row.

_SEPARATORS = (",", ";", "|", " + ")
_WITHIN_NAMES = ("/", " ")  # so they count only in a column that is expected to hold lists
_MOST_ITEM_CELLS = 5000


def item_separator(field: Field, expected: bool = False) -> str | None:
    """What joins several items in a cell, if anything does.

    A comma is also common within one name, as in "Chair, black". But an item comes first in some
    cells and later in others, and a part of a name keeps its place.
    Where a list is `expected`, items that recur will do.
    """
    if field.is_time or (field.is_number and field.says("item") < 3):
        return None
    if field.share(r"^\[.*\]$") > 0.9:
        return ","
    cells = field.texts.take(to_arrow(field.codes[field.there][:_MOST_ITEM_CELLS]))
    for separator in _SEPARATORS + _WITHIN_NAMES * expected:
        lists = pc.split_pattern(cells, separator)
        offsets = to_numpy(lists.offsets)
        if (several := (np.diff(offsets) > 1).mean() if len(cells) else 0) < 0.1:
            continue
        parts = Field.of("", _uncounted(lists.values))
        first = np.zeros(len(parts.codes), np.bool_)
        first[offsets[:-1]] = True
        later = parts.codes[~first & parts.there]
        recur = expected and separator in _SEPARATORS and several >= 0.3 and parts.repeats
        if recur or (len(later) and np.isin(later, parts.codes[first]).mean() >= 0.5):
            return separator
    return None


def has_counts(field: Field, separator: str) -> bool:
    """Whether the joined items come with their quantities, as in "2 x Tea, Mug"."""
    parts = Field.of("", pc.split_pattern(field.texts[:_MOST_ITEM_CELLS], separator).values)
    return parts.share(f"{COUNT_FIRST}|{COUNT_LAST}") > 0.02


def _uncounted(parts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(parts), f"{COUNT_FIRST}|{COUNT_LAST}", r"\2\3")


def share_items(fields: Sequence[Field]) -> bool:
    """Whether the columns draw on one list of items, and a row seldom has one twice."""
    if len(fields) < 2:
        return False
    cells = [
        field.texts.take(to_arrow(field.codes[:_MOST_ITEM_CELLS], field.there[:_MOST_ITEM_CELLS])) for field in fields
    ]
    pooled = Field.of("", pa.concat_arrays(cells))
    codes = pooled.codes.reshape(len(fields), -1)
    ordered = np.sort(codes, axis=0)
    twice = ((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0)).sum() / max(pooled.counts.sum(), 1)
    columns = np.zeros(pooled.distinct, np.int64)  # that each item is in
    for column in codes:
        columns[column[column >= 0]] += 1  # once for an index that repeats
    again = pooled.counts > 1
    least = 0.3 if twice <= 0.01 else 0.6
    return bool(twice <= 0.15 and pooled.counts[columns > 1].sum() >= least * pooled.counts[again].sum() > 0)


def is_ragged(fields: Sequence[Field]) -> bool:
    """Whether rows are filled from the left, and end at different places."""
    there = np.array([field.there for field in fields])
    gaps = (there[1:] & ~there[:-1]).any(axis=0)
    return bool(len(fields) > 1 and gaps.mean() <= 0.05 and there[-1].mean() <= 0.8)


# ----------------------------------------------------------------------------------------------------------------------
# Whether the first row of a text file or a sheet is a header.

_ENOUGH = 500  # columns


def has_header(sample: Sample) -> bool:
    """Whether the row that was taken for the header is unlike those below it."""
    fields = [field for field in sample.fields[:_ENOUGH] if field.name]
    names = [field.name for field in fields]
    if sum(map(is_known, names)) >= min(2, len(names)) or names == [str(number) for number in range(len(names))]:
        return True
    if typed := [field for field in fields if field.is_time or (field.is_number and not field.is_flag)]:
        return sum(Field.of("", strings([field.name])).kind == "text" for field in typed) > len(typed) / 2
    cells = {text for field in fields for text in field.texts[:2000].to_pylist()}
    if sum(name in cells for name in names) >= len(names) / 3:  # unless each column is for the item that heads it
        return len(fields) == len(sample.fields[:_ENOUGH]) and all(
            each.texts.to_pylist() == [each.name] for each in fields
        )
    return bool(series(fields)) or any(map(is_known, names)) or not (is_ragged(fields) or len(fields) == 1)


def short_header(sample: Sample) -> list[str]:
    """The first row of a sample without a header, if it is one after all, such as `id,items` above longer rows."""
    cells = [field.texts[field.codes[0]].as_py() for field in sample.fields if field.there[0]]
    alone = all(field.counts[field.codes[0]] == 1 for field in sample.fields if field.there[0])
    return cells if sample.options.no_header and alone and is_known(cells[-1]) else []


def series(fields: Sequence[Field]) -> list[Field]:
    """The longest series of columns such as Item 1, Item 2."""
    stems = [re.sub(r"[\W_]*\d+[\W_]*", "", field.name.casefold()) for field in fields]
    stem, count = Counter(stems).most_common(1)[0] if stems else ("", 0)
    alike = [field for field, own in zip(fields, stems, strict=True) if own == stem]
    numbers = [int(digits) for field in alike for digits in re.findall(r"\d{1,9}", field.name)[-1:]]
    return alike if count > 1 and numbers in ([*range(start, start + len(numbers))] for start in range(3)) else []
