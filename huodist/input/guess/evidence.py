"""The first rows of the input, and what their names and cells show about each column."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache, partial, reduce
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.types import is_struct

from huodist.errors import InputError
from huodist.input.cells.amounts import read_text
from huodist.input.cells.arrow import TEXT, Rows, decoded, merged, strings, trimmed, without_nulls
from huodist.input.cells.times import YEAR_FIRST, parse_dates, pattern_of
from huodist.input.columns import folded
from huodist.input.lines.shapes import flattened, records_of
from huodist.input.options import VALUE_ROLES, Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.choice import open_sources
from huodist.input.readers.source import RowLoader, Source
from huodist.input.reading import with_joined_columns
from huodist.model.arrays import Counts, Flags, Floats, flags, is_list, present, to_arrow, to_numpy
from huodist.model.frozen import Frozen

# No rule holds in every row of a real file, so each must hold in a share of the rows or ids. These are the shares.
STRAYS, SOME, HALF, MOST, NEARLY_ALL = 0.02, 0.1, 0.5, 0.8, 0.9
FEW = 4  # the fewest rows that are evidence, the most values of a kind (cash, card), the most answers to a question
ROUNDING = 0.01  # Two amounts that differ by no more than this share are the same.
ENOUGH = 30  # In a table of more rows than this, ids and items are expected to repeat.

# ----------------------------------------------------------------------------------------------------------------------
# What a column's name says about its role. Names only propose: the rows decide.

_ID = "(id|no|nr|num|number|nummer|numero|code|codigo|key|ref|reference|uuid)"
_SALE = (
    "(invoice|order|transaction|basket|receipt|ticket|bill|session|cart|txn|trx|trans|sale|purchase|visit|check"
    "|bon|beleg|rechnung|bestellung|bestell|auftrag|commande|facture|pedido|factura|venta|ordine|transaksi)s?"
)
_PRODUCT = (
    "(item|product|prod|article|goods|stock|material|variant|drug|medicine|dish"
    "|artikel|produkt|produit|producto|produto|articulo)s?"
)
_LABEL = "(name|title|desc|description|detail|label|bezeichnung|libelle|designation|nombre|descripcion)s?"
_ORDER_ID = f"^{_ID}?(de|sales)?{_SALE}{_ID}?$|^tid$"
_SHOP = "(store|shop|branch|outlet|filiale|sucursal|tienda|magasin|loja)"
_PERSON = "(customer|cust|client|member|user|household|buyer|shopper|visitor|patient|kunde|kunden|cliente)s?"
_WORTH = "(sales|revenue|amount|amt|total|subtotal|value|spend|spent|turnover|umsatz|betrag|summe|montant|importe)s?"
_PRICE = "(price|preis|prix|precio|preco|prezzo)s?"
_UNIT_PRICE = f"(unit|item|lineitem|lines?|product|sales?|selling|einzel)?{_PRICE}(each|perunit|unitaire|unitario)?"
_QUANTITY = "(quantity|quantities|qty|qte|qtde?|menge|anzahl|quantite|cantidad|quantidade)"

# For each role, up to three patterns for the letters of a name. They suggest the role surely, probably and perhaps.
_PATTERNS = {
    "transaction": (_ORDER_ID, f"({_SALE}|document|doc){_ID}$|session$", f"^({_ID}|name|index)$"),
    "item": (
        f"(sku|upc|gtin|barcode)s?{_ID}?$|^(ean|plu|asin|isbn){_ID}?$|{_PRODUCT}({_ID}s?|{_LABEL}|list)?$"
        f"|^{_PRODUCT}(purchased|bought|ordered|sold)$|^({_ID}|{_LABEL})(de)?{_PRODUCT}$",
        f"^(lines?)?{_LABEL}$|^(basket|cart)s?$",
        f"{_PRODUCT}|category|department|aisle",
    ),
    "name": (f"{_PRODUCT}(name|title)?$", f"^({_PRODUCT}|lines?)?{_LABEL}$|{_PRODUCT}{_LABEL}$", "name$"),
    "group": ("(categor(y|ie|ia)|department|aisle|group|gruppe|class|family|section|genre|type)(name|desc)?$",),
    "quantity": (f"^{_QUANTITY}$", "quantit|qty|^units(sold)?$", "^(count|pieces|pcs|amount)$"),
    "price": (f"^{_UNIT_PRICE}$", f"{_PRICE}$", f"{_PRICE}|(item|unit)cost$|^rate$"),
    "utility": (
        f"^utilit(y|ies)$|^(net|line|lineitem)({_WORTH})+$",
        f"^({_WORTH})+$|(total|extended|gesamt){_PRICE}$|{_PRICE}total$",
        f"{_WORTH}$|^{_WORTH}",
    ),
    "customer": (f"^{_ID}?{_PERSON}(unique)?{_ID}?$", f"{_PERSON}{_ID}$|email$|^{_PERSON}name$"),
    "time": ("(date|time|timestamp|datum|fecha|^created|^createdat)$",),
    "sale": (
        f"{_SALE}|created|^(date|time|datetime|timestamp|day|datum|fecha)$",
    ),  # the sale's date, not the shipping's
    "place": (f"{_SHOP}({_ID}|name|location)?$", f"^(till|register|terminal|pos(?=id)|kasse)({_ID}|name)?$"),
    "cancelled": ("^(is|was)?(cancell?ed|void(ed)?|storniert)$",),
    "id": (f"{_ID}$|^(index|unnamed|row|)$|^indexlevel$",),
    "cost": ("cost|cogs|purchaseprice|profit|margin|commission",),  # a line's value only if the table has no other
    # These numbers stand beside a line's value, and are not it.
    "aside": (
        "tax(es)?(amount|value|total|rate)?$|^tax|^vat|vat$|disc|coupon|ship|freight|^fee|fees$|tips?$|refund|compare"
        "|weight|percent|rating|balance|instock|onhand|returned|points",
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
    """Whether the text is a usual name for a column, such as `Order No`."""
    sure = any(says(name, role) == SURELY for role in ("item", "quantity", "price", "customer", "place"))
    sure = sure or any(says(name, role) >= PROBABLY for role in ("transaction", "utility"))
    return sure and not re.search(r"\d", name)


# ----------------------------------------------------------------------------------------------------------------------
# What the cells of a sample show about each column, and about two columns together.

_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?(Z|[A-Z]{3,4}|[-+][\d:]+)?"
_DAY = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|(\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})|[A-Za-z]{3,9}[- ]\d\d?,?)[-/. ](\d\d|\d{4}))"
_YES_OR_NO = r"(?i)^([01](\.0+)?|true|false|t|f|yes|no|y|n|x|\?|nan)$"
_PACKED_DAY = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_FEW_ROWS = 5000  # for a brief sample, and for the search for items within cells
_HUGE = 1e100  # Larger numbers are ignored, so that no sum or product overflows.


class Field:
    """A column of the sample, or several that make one id."""

    def __init__(self, names: tuple[str, ...], codes: Counts, texts: pa.Array, mark: str = ".") -> None:
        self.names, self.name = names, names[0]
        self.texts = texts  # the distinct cells
        self.codes = codes  # each cell's position in `texts`, or -1 if it is blank
        self.mark = mark  # the decimal mark
        self.there = codes >= 0
        self.counts = np.bincount(codes[self.there], minlength=len(texts))
        self.distinct, cells = len(texts), int(self.counts.sum())
        self.filled = cells / (len(codes) or 1)
        self.repeats = bool(self.counts.max(initial=0) > 1)
        self.is_on_first_lines = bool(0 < self.filled < NEARLY_ALL and self.there[0] and not self.repeats)
        self.is_flag = self.distinct <= FEW and all(re.search(_YES_OR_NO, cell) for cell in texts.to_pylist())
        # Equal cells that stand together make a run, as the lines of a transaction mostly do.
        self.runs = int(np.count_nonzero(np.diff(codes[self.there], prepend=-1)))
        self.in_runs = cells - self.runs >= MOST * (cells - self.distinct) > 0
        # Most cells equal the one above, and not because one value is usual, as 1 is among quantities.
        self.is_steady = bool(self.runs <= HALF * cells and self.counts.max(initial=0) < (1 - MOST) * cells)
        self.comes_back = self.runs > (1 + STRAYS) * self.distinct  # some values have several runs

    @classmethod
    def of(cls, name: str, cells: pa.Array, mark: str = ".") -> "Field":
        try:
            coded = without_nulls(trimmed(decoded(cells).cast(TEXT))).dictionary_encode()
        except pa.ArrowException:  # bytes, or a type that has no text
            return cls((name,), np.full(len(cells), -1), strings([]))
        codes = np.where(present(coded), to_numpy(coded.indices), -1).astype(np.int64)
        return cls((name,), codes, coded.dictionary, mark)

    def says(self, role: str) -> int:
        return says(self.name, role)

    def is_named(self, role: str) -> bool:
        """Whether its name proposes it for the role. A perhaps is not enough."""
        return says(self.name, role) >= PROBABLY

    def share(self, pattern: str) -> float:
        """The share of the filled cells that match."""
        return float(self.counts[flags(pc.match_substring_regex(self.texts, pattern))].sum() / (self.there.sum() or 1))

    @cached_property
    def numbers(self) -> Floats:
        """Each cell's number, or NaN."""
        numbers = read_text(self.texts, self.mark, strict=False)[0]
        return np.append(np.where(np.abs(numbers) < _HUGE, numbers, np.nan), np.nan)[self.codes]

    @cached_property
    def kind(self) -> str:
        """One of day, moment, clock, whole, amount and text. A `?` stands for a cell of any kind."""
        if self.is_flag:  # this spares the thousands of columns of a one-hot table the searches below
            return "whole" if any(cell[0] in "01" for cell in self.texts.to_pylist()) else "text"
        least = NEARLY_ALL * (1 - self.share(r"^\?$"))
        times = [("day", _DAY), ("moment", f"{_DAY}[ T,]+{_CLOCK}"), ("clock", _CLOCK)] * (self.share(r"\d\D+\d") > 0)
        times += [("day", _PACKED_DAY)] * bool(self.says("time") or (self.distinct > FEW and not self.says("id")))
        for kind, pattern in times + [("moment", r"1\d{9}")] * bool(self.says("time")):
            if self.share(f"^{pattern}$") >= least:
                return kind
        if len(numbers := self.numbers[np.isfinite(self.numbers)]) < least * self.there.sum():
            return "text"
        return "amount" if (numbers % 1).any() or self.share(r"[.,]\d\d$|\p{Sc}") > HALF else "whole"

    @property
    def is_number(self) -> bool:
        return self.kind in ("whole", "amount")

    @property
    def is_time(self) -> bool:
        return self.kind in ("day", "moment", "clock")

    @property
    def is_date(self) -> bool:
        return self.kind in ("day", "moment")

    @property
    def is_kind(self) -> bool:
        """Whether it holds just a few words, such as cash and card."""
        return self.distinct <= FEW and self.share(r"^\pL{3}[\pL ]*$") == 1

    @cached_property
    def is_code(self) -> bool:
        """Whether its cells look like ids, and not like words."""
        return self.share(r"^\S*\d\S*$") >= MOST

    @cached_property
    def is_count(self) -> bool:
        """Whether it holds whole numbers from 1 up, which are mostly small, as quantities are."""
        numbers = self.numbers[self.numbers > 0]
        return self.kind == "whole" and 1 in numbers and bool(np.median(numbers) <= 2 * FEW)

    @cached_property
    def is_row_number(self) -> bool:
        return self.kind == "whole" and len(self.codes) >= FEW and bool((np.diff(self.numbers) == 1).all())

    def cells(self, rows: slice | Flags = slice(_FEW_ROWS)) -> pa.Array:
        """The cells of these rows, or else of the first few thousand."""
        return self.texts.take(to_arrow(self.codes[rows], self.there[rows]))

    @cached_property
    def _followers(self) -> tuple[Counts, Counts]:
        """The rows that repeat an earlier cell, and for each of them the previous row with that cell."""
        order = np.argsort(self.codes, kind="stable")
        same = (np.diff(self.codes[order]) == 0) & self.there[order[1:]]
        return order[1:][same], order[:-1][same]

    def holds(self, other: "Field", strays: float = STRAYS) -> bool:
        """Whether `other` is constant for each value of this column, but for a share of `strays`. Blanks agree."""
        later, earlier = self._followers
        clash = (other.codes[later] != other.codes[earlier]) & other.there[later] & other.there[earlier]
        return bool(len(np.unique(self.codes[later[clash]])) <= strays * np.count_nonzero(self.counts > 1))

    def steadies(self, numbers: Floats, despite: np.ndarray, slack: float = ROUNDING) -> float:
        """Of the pairs of rows that agree here and differ in `despite`, the share with equal numbers; NaN if none."""
        later, earlier = self._followers
        differ = despite[later] != despite[earlier]
        same = np.isclose(numbers[later[differ]], numbers[earlier[differ]], rtol=slack)
        return float(same.mean()) if len(same) else np.nan

    def paired(self, other: "Field") -> "Field":
        """The id that the two columns make together."""
        pairs = Field.of("", to_arrow(self.codes * (other.distinct + 1) + other.codes, self.there & other.there))
        return Field((*self.names, *other.names), pairs.codes, pairs.texts)

    @cached_property
    def by_day(self) -> "Field":
        """The day of each moment, as `COLUMN:date` names it."""
        if self.kind != "moment":
            return self
        days = pc.replace_substring_regex(self.texts, f"[ T,]+{_CLOCK}$", "").take(to_arrow(self.codes, self.there))
        in_seconds = self.share(r"^\d+$") > HALF
        return Field.of(f"{self.name}:date", to_arrow(self.numbers // 86_400, self.there) if in_seconds else days)

    def filled_down(self) -> "Field":
        """The column as `--fill-down` reads it."""
        return Field(self.names, self.codes[np.maximum.accumulate(np.arange(len(self.codes)) * self.there)], self.texts)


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
        while len(unread) and len(forms) < FEW and (form := _form_of(unread[0].as_py(), order)) not in forms:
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

_MOST_ROWS = 50_000  # enough for some ids to repeat, even if a billion lines are shuffled
_LEAST_ROWS, _MOST_CELLS, _MOST_FILES = 200, 500_000, 200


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
            kept = min(len(rows), self.most - count)  # the rows end there, as if the source did
            columns = {name: cells[:kept] for name, cells in rows.columns.items()}
            yield partial(replace, rows, columns=columns, spans=(replace(rows.spans[0], count=kept),))
            if (count := count + len(rows)) >= self.most:
                return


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
    options: Options  # those that the rows were read with
    whole: bool  # whether the input has no more rows
    fields: tuple[Field, ...]  # the columns of plain values, also joined ones, without the rows that are blank in all
    wrapped: Rows | None = None  # the one record that these rows were taken from

    @classmethod
    def of(cls, given: Any, options: Options, brief: bool = False) -> "Sample | None":
        """None if the input has no rows. A `brief` one is for advice that may not be needed."""
        head = Head(given, options, _FEW_ROWS if brief else _MOST_ROWS)
        rows = next(merged(block() for block in head.blocks(ReadPlan(options))), None)
        if not rows:
            return None
        sample = cls.of_rows(flattened(rows), options, len(rows) < head.most)
        # In a file such as {"orders": [...]} the rows are those of the list. A single order has an id beside its list.
        roots = [name for name, it in rows.columns.items() if is_list(it.type) and is_struct(it.type.value_type)]
        is_order = "transaction" in options.columns or any(
            says(it, "transaction") for it in rows.columns.keys() - roots
        )
        if len(rows) == len(roots) == 1 and not is_order and not options.joins:
            outside = [name for name in sample.rows.columns if f"{roots[0]}." not in name]
            inner = records_of(sample.rows.without(outside), roots[0])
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
            fields = [Field(each.names, each.codes[used], each.texts, mark) for each in fields]
        return cls(rows, options, whole, tuple(fields))

    def source(self, given: Any, options: Options) -> Source:
        """The same rows for a run with these options. Text is read again, since the options change how it is split."""
        rows = self.wrapped or self.rows
        return Head(given, options, len(rows)) if rows.separator else Held(flattened(rows))

    @property
    def lists(self) -> list[str]:
        return [name for name, cells in self.rows.columns.items() if is_list(cells.type)]

    @property
    def size(self) -> int:
        return len(self.fields[0].codes) if self.fields else len(self.rows)

    def spelled(self, name: str) -> str | None:
        """The name as the input has it."""
        names = [own for own in (*self.lists, *(each.name for each in self.fields)) if folded(own) == folded(name)]
        return name if name in names else next(iter(names), None)

    def named(self, role: str) -> Field | None:
        """The column that the options name for the role. One that isn't here is blank."""
        return self.column(*names) if (names := self.options.columns.get(role)) else None

    def naming(self, columns: dict[str, str]) -> "Sample":
        """The sample as if the user had named these columns too."""
        more = {role: (name,) for role, name in columns.items()}
        return replace(self, options=replace(self.options, columns={**more, **self.options.columns}))

    def column(self, name: str, *more: str) -> Field:
        """The column of this name, or the id that several make."""
        own = self.spelled(name) or self.spelled(name.removesuffix(":date"))
        found = next((it for it in self.fields if it.name == own), None) or Field.of(own or name, pa.nulls(self.size))
        return reduce(Field.paired, map(self.column, more), found if self.spelled(name) else found.by_day)

    def is_joined(self, column: Field) -> bool:
        return column.name not in self.rows.columns

    @cached_property
    def free(self) -> list[Field]:
        """The columns that hold something, and that the user didn't give as the transaction, item, name or value."""
        roles = ("transaction", "item", "name", *VALUE_ROLES)
        named = {self.spelled(name) for role in roles for name in self.options.columns.get(role, ())}
        return [each for each in self.fields if each.name not in named and each.distinct]
