"""The first rows of the input, and what their names and cells show about each column."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from functools import cached_property, lru_cache, partial, reduce
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.errors import InputError
from huodist.input.cells.amounts import read_text
from huodist.input.cells.arrow import TEXT, Rows, decoded, flags, merged, present, strings, trimmed, without_nulls
from huodist.input.cells.times import YEAR_FIRST, parse_dates, pattern_of
from huodist.input.columns import folded
from huodist.input.lines.shapes import flattened, records_of
from huodist.input.options import VALUE_ROLES, Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.choice import open_sources
from huodist.input.readers.source import RowLoader, Source
from huodist.input.reading import with_joined_columns
from huodist.model.arrays import Counts, Flags, Floats, is_list, to_arrow, to_numpy
from huodist.model.frozen import Frozen
from huodist.model.spelling import joined_id

MOST_COLUMNS = 12  # that are weighed against each other for one role
MOST, NEARLY_ALL, STRAYS = 0.8, 0.9, 0.02  # parts of the rows or ids, since no rule holds in all of a real file
ENOUGH = 30  # rows, in which ids and items come again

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

# For each role, the patterns of a name's letters that speak for it surely, probably and perhaps.
_PATTERNS = {
    "transaction": (
        f"^{_ID}?(de)?{_SALE}{_ID}?$|^tid$",
        f"({_SALE}|document|doc){_ID}$|session$",
        f"^({_ID}|name|index)$",
    ),
    "item": (
        f"(sku|upc|gtin|barcode)s?{_ID}?$|^(ean|plu|asin|isbn){_ID}?$|{_PRODUCT}({_ID}s?|{_LABEL}|list)?$"
        f"|^{_PRODUCT}(purchased|bought|ordered|sold)$|^({_ID}|{_LABEL})(de)?{_PRODUCT}$",
        f"^(lines?)?{_LABEL}$|^(basket|cart)s?$",
        f"{_PRODUCT}|category|department|aisle",
    ),
    "name": (f"{_PRODUCT}(name|title)?$", f"^({_PRODUCT}|lines?)?{_LABEL}$|{_PRODUCT}{_LABEL}$", "name$"),
    "group": ("(categor(y|ie|ia)|department|aisle|group|gruppe|class|family|section|genre|type)(name|desc)?$",),
    "quantity": (
        "^(quantity|quantities|qty|menge|anzahl|quantite|cantidad|quantidade)$",
        "quantit|qty|^units(sold)?$",
        "^(count|pieces|pcs|amount)$",
    ),
    "price": (
        f"^(unit|item|lineitem|line|lines|product|sales?|selling|einzel)?{_PRICE}(each|perunit|unitaire|unitario)?$",
        f"{_PRICE}$",
        f"{_PRICE}|(item|unit)cost$|^rate$",
    ),
    "utility": (
        f"^utilit(y|ies)$|^(net|line|lineitem)({_WORTH})+$",
        f"^({_WORTH})+$|(total|extended|gesamt){_PRICE}$|{_PRICE}total$",
        f"{_WORTH}$|^{_WORTH}",
    ),
    "customer": (f"^{_ID}?{_PERSON}(unique)?{_ID}?$", f"{_PERSON}{_ID}$|email$|^{_PERSON}name$"),
    "time": ("(date|time|timestamp|datum|fecha)$",),
    "sale": (f"{_SALE}|created|^(date|time|datetime|timestamp|day|datum|fecha)$",),  # as against a day of shipping
    "place": (
        f"(store|shop|branch|outlet|filiale)({_ID}|name|location)?$",
        f"^(till|register|terminal|pos(?=id)|kasse)({_ID}|name)?$",
    ),
    "cancelled": ("^(is|was)?(cancell?ed|void(ed)?|storniert)$",),
    "id": (f"{_ID}$|^(index|unnamed|row|)$|^indexlevel$",),
    # These numbers stand beside a line's value, and are not it.
    "aside": (
        "tax(es)?(amount|value|total|rate)?$|^tax|^vat|vat$|disc|coupon|ship|freight|^fee|fees$|tips?$|refund|compare"
        "|weight|percent|rating|balance|instock|onhand|returned",
    ),
}
SURELY, PROBABLY, PERHAPS = 3, 2, 1


@lru_cache(maxsize=4096)
def says(name: str, role: str) -> int:
    """How surely the name speaks for the role, or 0. The price in `lines.price` or `Sales[price]` counts too."""
    letters = re.sub(r"\(.*?\)|[^a-z]", "", normalize("NFKD", name.casefold().replace("#", "no")))
    if not letters and any(map(str.isalnum, name)):  # a number, or another script
        return 0
    rank = next((SURELY - at for at, form in enumerate(_PATTERNS[role]) if re.search(form, letters)), 0)
    last = re.split(r"[./\[]", name)[-1]
    return max(rank, says(last, role)) if role in VALUE_ROLES and last != name else rank


def is_known(name: str) -> bool:
    """Whether the text is one that headers have."""
    sure = any(says(name, role) == SURELY for role in ("item", "quantity", "price", "customer"))
    sure = sure or any(says(name, role) >= PROBABLY for role in ("transaction", "utility"))
    return not re.search(r"\d", name) and (sure or folded(name) in ("store", "shop", "branch"))


# ----------------------------------------------------------------------------------------------------------------------
# What the cells of a sample show about each column, and about two columns together.

_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?(Z|[A-Z]{3,4}|[-+][\d:]+)?"
_DAY = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ](\d\d|\d{4})|[A-Za-z]{3,9} \d\d?, \d{4})"
_YES_OR_NO = r"(?i)^([01](\.0+)?|true|false|t|f|yes|no|y|n|x|\?|nan)$"
_PACKED_DAY = r"(19|20)\d\d[01]\d[0-3]\d"
_UNKNOWN = r"^\?$"
_HUGE = 1e100  # below it, nothing that is worked out here overflows
_FIRSTS = (0, 1, 10, 100, 1000, 10000)  # the numbers that an order's first line may have
_FEW = 6  # distinct cells
_MOST_FORMS = 4  # of the dates in one column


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

    def says(self, role: str) -> int:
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

    @property
    def varies(self) -> bool:
        """Whether no one cell, and no blank, is in half of the rows."""
        return self.filled > 0.5 and bool(self.counts.max() < self.counts.sum() / 2)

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
        times = [("day", _DAY), ("moment", f"{_DAY}[ T,]+{_CLOCK}"), ("clock", _CLOCK)]
        for kind, pattern in times + [("day", _PACKED_DAY), ("moment", r"1\d{9}")] * bool(self.says("time")):
            if self.share(f"^{pattern}$") >= NEARLY_ALL * known:
                return kind
        if self._share(finite := np.isfinite(self._numbers)) < NEARLY_ALL * known:
            return "text"
        return "amount" if (self._numbers[finite] % 1).any() or self.share(r"[.,]\d\d$|\p{Sc}") > 0.5 else "whole"

    @property
    def is_number(self) -> bool:
        return self.kind in ("whole", "amount")

    @property
    def is_time(self) -> bool:
        return self.kind in ("day", "moment", "clock")

    @property
    def is_date(self) -> bool:
        return self.kind in ("day", "moment")

    @cached_property
    def is_flag(self) -> bool:
        return self.distinct <= 4 and (not self.distinct or self.share(_YES_OR_NO) == 1)

    @cached_property
    def is_code(self) -> bool:
        """Whether its cells look like ids, and not like words."""
        return self.share(r"^\S*\d\S*$") >= MOST

    @cached_property
    def is_count(self) -> bool:
        """Whether it holds small whole numbers, the lowest of which are the most common, as quantities are."""
        numbers = self.numbers[self.numbers > 0]
        return self.kind == "whole" and bool(len(numbers) and (numbers <= 6).mean() >= 0.5 and numbers.min() == 1)

    @cached_property
    def is_row_number(self) -> bool:
        return self.kind == "whole" and len(self.codes) > 2 and bool((np.diff(self.numbers) == 1).all())

    @cached_property
    def runs(self) -> int:
        return int(np.count_nonzero(np.diff(self.codes[self.there], prepend=-1)))

    @property
    def in_runs(self) -> bool:
        """Whether equal cells stand together, as the lines of a transaction mostly do."""
        cells = int(self.counts.sum())
        return cells - self.runs >= MOST * (cells - self.distinct) > 0

    @property
    def comes_back(self) -> bool:
        """Whether some cells come again after others have stood between."""
        return self.runs > (1 + STRAYS) * self.distinct

    @cached_property
    def _followers(self) -> tuple[Counts, Counts]:
        """The rows whose cell an earlier row has too, and the last such row for each."""
        order = np.argsort(self.codes, kind="stable")
        same = (np.diff(self.codes[order]) == 0) & self.there[order[1:]]
        return order[1:][same], order[:-1][same]

    def fixes(self, other: "Field", part: float = NEARLY_ALL) -> bool:
        """Whether rows that agree here nearly all agree there too, as an item has one name. A blank agrees."""
        return bool(len(self._clashes(other)) <= (1 - part) * len(self._followers[0]))

    def holds(self, other: "Field") -> bool:
        """Whether the other column is constant within all but a few stray ids here, as a basket has one customer."""
        return bool(len(np.unique(self._clashes(other))) <= STRAYS * np.count_nonzero(self.counts > 1))

    def _clashes(self, other: "Field") -> Counts:
        """The codes here of the rows whose cell in the other column differs from that of the last such row."""
        later, earlier = (other.codes[rows] for rows in self._followers)
        return self.codes[self._followers[0][(later != earlier) & (np.minimum(later, earlier) >= 0)]]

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
        ranks = np.unique(other.numbers, return_inverse=True)[1]  # so 10, 20, 30 become 0, 1, 2
        sums = np.bincount(self.codes[self.there], ranks[self.there], self.distinct)
        counted = sums == self.counts * (self.counts - 1) // 2
        return bool(counted.mean() >= NEARLY_ALL and np.nanmin(other.numbers) in _FIRSTS)

    def paired(self, other: "Field") -> "Field":
        """The id that the two columns make together."""
        there = self.there & other.there
        pairs = Field.of("", to_arrow(self.codes * (other.distinct + 1) + other.codes, there))
        return replace(pairs, names=(*self.names, *other.names))

    @cached_property
    def by_day(self) -> "Field":
        """The day of each moment, as `COLUMN:date` names it."""
        if self.kind != "moment" or not (formats := date_formats(self.texts)):
            return self
        days = np.full(self.distinct + 1, -1)
        for pattern in [*map(pattern_of, formats[0])] or [YEAR_FIRST]:
            dates = parse_dates(self.texts, pattern, need_offsets=False)
            days[:-1][dates.fits] = dates.moments[dates.fits] // (86_400 * 10**6)
        return Field.of(f"{self.name}:date", to_arrow(days[self.codes], self.there))

    def filled_down(self) -> "Field":
        """The column as `--fill-down` reads it."""
        return replace(self, codes=self.codes[np.maximum.accumulate(np.arange(len(self.codes)) * self.there)])


def _matches(texts: pa.Array, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(texts, pattern))


def _as_numbers(texts: pa.Array, mark: str) -> Floats:
    numbers = read_text(texts, mark, strict=False)[0]
    return np.where(np.abs(numbers) < _HUGE, numbers, np.nan)


@lru_cache(maxsize=1024)
def _of_few(function: Callable[[pa.Array, str], np.ndarray], texts: tuple[str, ...], how: str) -> np.ndarray:
    """The thousands of columns of a one-hot table have the same few cells."""
    return function(strings(texts), how)


def best(fields: Iterable[Field], role: str, least: int = PERHAPS) -> Field | None:
    """The first of the columns whose names speak most surely for the role."""
    return max((each for each in fields if each.says(role) >= least), key=lambda each: each.says(role), default=None)


def date_formats(texts: pa.Array) -> list[tuple[str, ...]]:
    """Each value of `--date-format` that reads all these texts. There are two if the day could be the month."""
    if parse_dates(texts, YEAR_FIRST, need_offsets=False).fits.all():
        return [()]
    found = []
    for order in ("dm", "md"):
        forms, unread = list[str](), texts
        while len(unread) and len(forms) < _MOST_FORMS and (form := _form_of(unread[0].as_py(), order)) not in forms:
            try:
                fits = parse_dates(unread, pattern_of(form), need_offsets=False).fits
            except InputError:
                break
            forms, unread = [*forms, form], unread.take(to_arrow(np.flatnonzero(~fits)))
        found += [] if len(unread) else [tuple(forms)]
    return list(dict.fromkeys(found))


def _form_of(text: str, order: str) -> str:
    """The form of one date, where the day and the month come in this order unless the text shows theirs.

    >>> _form_of("4/14/19 6:05 PM", "md"), _form_of("1 May 2024", "md"), _form_of("01.05.2024", "md")
    ('%m/%d/%y %I:%M %p', '%d %b %Y', '%d.%m.%Y')
    """
    if text.isdigit():
        return "%Y%m%d" if len(text) == 8 else "%s"
    day, gap, clock = [*re.split(r"([ T,]+)(?=\d\d?:\d\d)", text, maxsplit=1), "", ""][:3]
    order = "d" if re.search("[A-Za-z]", day) else "md" if day[:4].isdigit() else "dm" if "." in day else order
    numbers = iter(order)
    day = re.sub(r"\w+", lambda it: "%" + ("b" if it[0].isalpha() else "Y" if it[0][3:] else next(numbers, "y")), day)
    numbers = iter("IMS" if re.search("(?i)[AP]M", clock) else "HMS")
    parts = r"(?i)(?P<p>[AP]M)|(?P<z>Z|[-+][\d:]+)|(?P<Z>[A-Z]+)|\d+"
    return day + gap + re.sub(parts, lambda it: "%" + (it.lastgroup or next(numbers, "f")), clock)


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
    """The first `most` rows, as if the source ended there."""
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
    assumed: dict[str, str] = field(default_factory=dict)  # the columns that serve a role by their name alone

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
        if rows.untyped and fields and not (used := np.logical_or.reduce([each.there for each in fields])).all():
            fields = [replace(each, codes=each.codes[used]) for each in fields]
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
        names = [own for own in (*self.lists, *(each.name for each in self.fields)) if folded(own) == folded(name)]
        return name if name in names else next(iter(names), None)

    def named(self, role: str) -> Field | None:
        """The column that the user named for the role, or the assumed one. One that isn't here is blank."""
        names = self.options.columns.get(role) or ([self.assumed[role]] if role in self.assumed else [])
        return self.column(*names) if names else None

    def column(self, name: str, *more: str) -> Field:
        """The column of this name, or the id that several make."""
        own = self.spelled(name) or self.spelled(name.removesuffix(":date"))
        found = next((each for each in self.fields if each.name == own), Field.blank(own or name, self.size))
        return reduce(Field.paired, map(self.column, more), found if self.spelled(name) else found.by_day)

    def is_joined(self, column: Field) -> bool:
        return column.name not in self.rows.columns

    @cached_property
    def free(self) -> list[Field]:
        """The columns that hold something, and that the user didn't name for a part of a line."""
        roles = ("transaction", "item", "name", *VALUE_ROLES)
        named = {self.spelled(name) for role in roles for name in self.options.columns.get(role, ())}
        return [each for each in self.fields if each.name not in named and each.distinct]

    def first_id(self, options: Options) -> str | None:
        """The id of the transaction that the first row is in."""
        keys = [self.column(name) for name in options.asked("transaction")]
        if not all(self.size and key.there[0] for key in keys):
            return None
        parts = [key.texts.slice(key.codes[0], 1) for key in keys]
        return (parts[0] if len(parts) == 1 else joined_id(parts))[0].as_py()
