"""The table of options. Each row gives a flag, its help, its key in `--config`, its check and its words in a report.

To add an option, add a row here, and its keyword to the signature of each public function that takes it. The command
of that name then has the flag. An option for reading goes into the signature of `read` alone, and serves them all.
"""

import codecs
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import partial
from typing import Any

from huodist.errors import InputError
from huodist.model.frozen import Frozen
from huodist.model.numbers import amount, fraction, ratio, support, whole
from huodist.model.patterns import ANY_LENGTH

Keywords = dict[str, Any]  # options by keyword, as the public functions take them
# Takes a flag and what the user gave, and returns the value or raises InputError.
Validator = Callable[[str, Any], Any]

SPREAD = ("onehot", "attributes", "wide")
FORMATS = ("lines", *SPREAD, "baskets", "spmf")


class Option(Frozen):
    name: str  # the keyword in Python, from which the flag and the key in a config file follow
    takes: str | None  # what the help calls the value. A switch has None.
    help: str
    check: Validator | None = None
    repeats: bool = False  # whether the flag can be given several times, and the keyword can be a list
    common: bool | tuple[str, ...] = False  # whether `-h` shows it, or the commands whose `-h` does
    help_in: Mapping[str, str] = field(default_factory=dict)  # the help of the commands in which its meaning differs
    # What a report says that each row had to meet. `{}` stands for the values, and `{percent}` for them as
    # percentages. With None the report has the option's name and value, and with "" it has nothing.
    row_words: str | None = None
    # What a report says that the option did to the data: a text with `{}`, or a text for each value.
    data_words: str | Mapping[Any, str] = ""
    in_some_segment: bool = False  # whether a pattern of `compare` has to reach it in one segment, and not in all


def _texts(flag: str, given: Any) -> tuple[str, ...]:
    return tuple(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else (str(given),)


def _one_column(flag: str, given: Any) -> tuple[str, ...]:
    if len(columns := _texts(flag, given)) > 1:
        raise InputError(f"{flag} takes one column, and got {len(columns)}.")
    return columns


def _several(flag: str, given: Any) -> tuple:
    return tuple(given) if isinstance(given, list | tuple) else (given,)


def _units(flag: str, given: Any) -> tuple[int, ...]:
    return tuple(sorted({whole(flag, units, least=2) or 0 for units in _several(flag, given)}))


def _one_of(*choices: str) -> Validator:
    def check(flag: str, given: Any) -> str:
        if given not in choices:
            raise InputError(f"{flag} must be {', '.join(choices[:-1])} or {choices[-1]}, and is {given!r}.")
        return str(given)

    return check


def _decimal_mark(flag: str, given: Any) -> str:
    if given not in (".", ","):
        raise InputError(f"{flag} must be . or , and is {given!r}.")
    return str(given)


def _cell_separator(flag: str, given: Any) -> str:
    text = "\t" if given in ("tab", r"\t") else given
    if not (isinstance(text, str) and len(text) == 1 and text.isascii() and text not in '"\r\n\0'):
        raise InputError(f"{flag} must be one character such as ; or tab, and is {given!r}.")
    return text


def _item_separator(flag: str, given: Any) -> str:
    if not (isinstance(given, str) and given):
        raise InputError(f"{flag} must be text such as , or ' + ', and is {given!r}.")
    return {"tab": "\t", r"\t": "\t", r"\n": "\n"}.get(given, given)


def _encoding(flag: str, given: Any) -> str:
    try:
        "".encode(codecs.lookup(given or "utf-8").name)  # this refuses codecs that are not for text, such as hex
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{flag} {given} is not known. Give one such as cp1252, latin-1 or utf-16.") from None
    return str(given)


_length = partial(whole, most=ANY_LENGTH)

_ROWS_FILE = "A .parquet, .csv, .xlsx or .jsonl file, or a FOLDER/."

# The options by their heading in `--help`. Results record their options in this order too.
# fmt: off
GROUPS: dict[str, tuple[Option, ...]] = {
    "Options": (
        Option("patterns", "FILE", "A result of `mine` or `rules`, or a CSV with `items`.", common=True,
               help_in={"compare": "Compare these, in the place of a search: a result, or a CSV.",
                        "match": "A result of `mine`, or a CSV with `items`."}),
        Option("rules", "FILE", "Use these, in their order, in place of learning rules from INPUT.", common=True),
        Option("basket", "ITEM", "An item of one basket to make the offers for.", _texts, repeats=True, common=True),
        Option("each_item", None, "Make the offers for each item alone, as for a product's page.", common=True,
               row_words="each item alone is a basket"),
        Option("only", "FILE", "Offer only the items that it lists, such as those in stock.", common=True),
        Option("sensitive", "ITEM", "An item to hide, by id or name.", _texts, repeats=True, common=True),
        Option("min_support", "S", "A count such as 50, or a fraction such as 0.005 or 0.5%.", support, common=True,
               help_in={"rules": "Of both sides together: 50, or a fraction such as 0.5%.",
                        "hide": "The lowest support that will be mined: 50, 0.005 or 0.5%."},
               row_words="a support of at least {}", in_some_segment=True),
        Option("min_occupancy", "D", "The least average share of the basket: 0.3 or 30%.", fraction,
               row_words="on average at least {percent} of the basket", in_some_segment=True, common=("mine",)),
        Option("min_utility", "U", "An amount, or a percentage of all utility. Implies --by utility.", amount,
               row_words="a total value of at least {}", in_some_segment=True),
        Option("min_confidence", "C", "How often the consequent must follow: 0.6 or 60%.", fraction, common=True,
               help_in={"hide": "The lowest confidence that will be mined: 0.6 or 60%."},
               row_words="right at least {percent} of the time"),
        Option("by", "MEASURE", "Rank by occupancy (the default), utility, excess or support.",
               help_in={"bundles": "Rank by excess (the default), occupancy, utility or support.",
                        "rules": "Sort by confidence (the default), lift, leverage or support.",
                        "describe": "Try the thresholds of occupancy, utility or support."},
               row_words="", common=("bundles", "mine", "rules", "describe")),
        Option("min_length", "N", "The fewest items in a row.", _length, row_words="at least {} items",
               common=("mine",)),
        Option("max_length", "N", "The most items in a row.", _length, row_words="at most {} items"),
        Option("negative", "drop|zero", "Leave out items of negative utility, or count them as 0.",
               _one_of("drop", "zero"), row_words=""),
        Option("missing", "N", "Give instead those that hold some of a pattern and lack 1 to N items.",
               partial(_length, least=0), common=True,
               row_words="has a part of the bundle, and lacks at most {} items"),
        Option("by_customer", None, "Take all that a customer bought as one. Needs --customer.",
               row_words="all that a customer bought counts as one basket", common=True),
        Option("test", None, "Hide an item of each basket, and print how often the offers find it.", common=True),
        Option("method", "move|delete", "move (the default) puts the item elsewhere if that is safe; delete doesn't.",
               _one_of("move", "delete"), common=True),
        Option("items", "N", "Items that sparse baskets are drawn from.  [default: 1000]"),
        Option("seed", "N", "The same seed gives the same data.  [default: 0]", partial(whole, least=0),
               help_in={"hide": "Another seed gives other edits. It needs no secrecy.",
                        "recommend": "With --test, hide other items."}),
        Option("title", "TEXT", "The page's heading."),
    ),
    "Narrowing the result": (
        Option("include", "ITEM", "Only rows with this item, by id or name.", _texts, repeats=True,
               row_words="with {}", common=("bundles", "rules")),
        Option("exclude", "ITEM", "Only rows without this item.", _texts, repeats=True, row_words="without {}"),
        Option("antecedent", "ITEM", "Only rules with this item on the left.", _texts, repeats=True,
               row_words="with {} on the left"),
        Option("consequent", "ITEM", "Only rules with this item on the right.", _texts, repeats=True,
               row_words="with {} on the right"),
        Option("antecedent_in", "CONDITION", "On the left, only items that meet this.", _several, repeats=True,
               row_words="on the left, only items where {}"),
        Option("consequent_in", "CONDITION", "On the right, only items that meet this.", _several, repeats=True,
               row_words="on the right, only items where {}"),
        Option("max_consequent", "N", "The most items on the right.", _length,
               row_words="at most {} items on the right"),
        Option("closed", None, "Only patterns with no superset of equal support in the result.",
               row_words="not part of a larger one that is in the same transactions"),
        Option("maximal", None, "Only patterns with no superset in the result.", row_words="not part of a larger one"),
        Option("representative", None, "Only rules that no other rule in the result covers.",
               row_words="not covered by a rule that asks for no more and says at least as much"),
        Option("max_overlap", "F", "Skip a row that shares over F of its items with a better one.", fraction,
               row_words="shares at most {percent} of its items with a better one"),
        Option("max_repeats", "N", "Skip a row with an item that N better ones have.", whole,
               row_words="no item in more than {} rows"),
        Option("top", "K", "Only the best K rows.", whole, common=True,
               help_in={"compare": "Only the K patterns with the strongest evidence, with all their rows.",
                        "recommend": "The most offers for a basket.  [default: 5]"},
               row_words="the best {}"),
        Option("recent", "N", "Test only the last N periods against those before them.", whole, common=True,
               row_words="tested in the last {} of the periods, against those before"),
        Option("min_segment", "N", "With --per, leave out the segments with fewer transactions.", whole,
               row_words="in a segment of at least {} transactions"),
        Option("min_improvement", "D", "Only rules whose confidence is D above every simpler rule's.", fraction,
               row_words="a confidence at least {} above that of every simpler rule"),
        Option("min_lift", "L", "Only rows with a lift of at least L. Large baskets raise it.", ratio,
               row_words="at least {} times as common as if the items were spread evenly over all baskets",
               in_some_segment=True),
        Option("min_customers", "N", "Only rows that N customers bought. Needs --customer.", whole,
               row_words="bought by at least {} different customers", in_some_segment=True),
        Option("max_customer_share", "F", "Skip a row that has over F of its value from one customer.", fraction,
               row_words="at most {percent} of its value from one customer"),
        Option("min_adjusted_lift", "L", "Only rows that are L times as common as by chance.", ratio,
               row_words="at least {} times as common as by chance", in_some_segment=True),
        Option("significance", "ALPHA", "Only rows that beat chance at this level, as 0.05.", fraction,
               help_in={"compare": "Only changes that beat chance.  [default: 0.05 in a search]"},
               row_words="unlikely to be chance, at a level of {}"),
    ),
    "Output": (
        Option("output", "OUT", "A .parquet, .csv, .xlsx, .jsonl or .txt file, or a FOLDER/.", common=True,
               help_in={**dict.fromkeys(("compare", "evaluate", "match", "recommend"), _ROWS_FILE),
                        "convert": "A .parquet or .csv file, a Parquet dataset if it ends in /, or .txt for SPMF.",
                        "hide": "A .parquet, .csv or .txt file, or a FOLDER/.",
                        "generate": "A .parquet or .csv file, or a Parquet dataset if it ends in /.",
                        "report": "The page to write, which ends in .html.",
                        "demo": "Only write the shop's lines, as .parquet or .csv."}),
        Option("report", "FILE.html", "Also write a report that opens in a browser.", common=True),
        Option("save", "FILE.toml", "Also write how the input is read, for --config.", common=True),
        Option("save_rules", "FILE", "Also write the rules that it learns, for --rules.", common=True),
        Option("details", None, "Add every measure to every row.",
               help_in={"rules": "Add the adjusted lift and the p-value to every row."}, row_words=""),
        Option("long", None, "Write a row for each item, for BI tools."),
        Option("count", None, "Print only the number of rows."),
        Option("max_patterns", "N", "Stop with an error past N rows.  [default: 20 million]", whole,
               help_in={"compare": "Stop with an error past N candidates.  [default: 20 million]",
                        "hide": "The most frequent itemsets to hold, above 20 million."}),
        Option("resume", None, "Continue the job in -o FOLDER/."),
    ),
    "Columns": (
        Option("transaction", "COLUMN", "Column of the transaction's id. COLUMN:date is a time's day.", _texts,
               repeats=True, common=True),
        Option("item", "COLUMN", "Column of the item.", _one_column, common=True),
        Option("name", "COLUMN", "Column of the item's name. Several are joined with spaces.", _texts, repeats=True),
        Option("utility", "COLUMN", "Column of a line's value.", _one_column,
               common=("bundles", "mine", "describe", "evaluate", "match", "convert")),
        Option("quantity", "COLUMN", "Column of the quantity. It marks returns, and with --price gives the value.",
               _one_column),
        Option("price", "COLUMN", "Column of the price of one unit.", _one_column),
        Option("no_values", None, "Count each line as 1, whatever numbers the table has.",
               data_words={True: "Every item counts the same, whatever its price"}),
        Option("customer", "COLUMN", "Column of who made the transaction.", _one_column,
               common=("compare", "evaluate", "match")),
        Option("time", "COLUMN", "Column of when the transaction took place.", _one_column),
        Option("within", "COLUMN", "Judge chance within each value of this column, such as a store.", _texts,
               repeats=True),
        Option("products", "FILE", "A table with a row per item, whose columns serve any flag."),
        Option("join", "COLUMN=FILE", "A table with a row per value of the column, or of A,B.", repeats=True),
    ),
    "Which data": (
        Option("where", "CONDITION", "Keep lines such as 'Country = France' or 'sku not in A,B'.", _several,
               repeats=True, common=True, data_words="Only lines where {}"),
        Option("focus", "CONDITION", "Mine only items such as 'aisle contains pasta', in whole baskets.", _several,
               repeats=True, row_words="only items where {}", data_words="Only bundles of items where {}"),
        Option("level", "COLUMN", "Mine this column, such as a category, in place of the items.", _texts,
               repeats=True, common=("bundles", "rules", "compare", "describe", "convert")),
        Option("hierarchy", "COLUMN", "Each value, such as a category, is an item too. Repeat from narrow to broad.",
               _texts, repeats=True, data_words="Each value of {} is an item too"),
        Option("bulk", "N", "N units or more of an item are also the item ID×N+.", _units, repeats=True,
               data_words="{} or more units of a product are an item too"),
        Option("across", "COLUMN", "No two items of a row have the same value in this column.", _one_column,
               row_words="", data_words="No two items of a row have the same {}"),
        Option("min_basket_items", "N", "Leave out transactions with fewer items.", whole,
               data_words="Only baskets with at least {} items"),
        Option("per", "COLUMN", "Treat each value of this column, or of COLUMN:month, as data of its own.", _one_column,
               common=("bundles", "mine", "compare", "evaluate", "rules")),
        Option("window", "N", "With --per a period, each segment is that period and the N - 1 before it.",
               partial(whole, most=100_000), data_words="Each segment is a window of {} periods, named after its last"),
    ),
    "Cleaning": (
        Option("returns", "HOW", "match (the default) lets a return cancel its sale; ignore only leaves it out.",
               _one_of("match", "ignore"), data_words={"ignore": "Returns don't cancel earlier sales"}),
        Option("duplicates", "HOW", "drop, latest or sum: for transactions that several files repeat.",
               _one_of("drop", "latest", "sum"),
               data_words={"drop": "Transactions that two files repeat count once",
                           "latest": "A transaction that several files have comes from the last of them",
                           "sum": "Transactions that two files repeat are added up"}),
        Option("skip_invalid", None, "Leave out lines with a missing or unreadable number."),
        Option("fill_down", None, "A line with no transaction belongs to the one above it.",
               data_words={True: "A line with no transaction belongs to the one above it"}),
    ),
    "File format": (
        Option("format", "SHAPE", f"The shape of the data: {', '.join(FORMATS)}.", _one_of(*FORMATS)),
        Option("ignore", "COLUMN", "In a table of attributes, wide or one-hot, this column holds no items.", _texts,
               repeats=True),
        Option("item_separator", "TEXT", "The item's cell holds several, as in 'tea, mug' or ['tea', 'mug'].",
               _item_separator),
        Option("no_header", None, "There is no header, and columns go by number from 1."),
        Option("separator", "CHAR", "What separates the cells of a text file, such as ; or tab.", _cell_separator),
        Option("decimal", "MARK", "The decimal mark, . or , where numbers can be read two ways.", _decimal_mark),
        Option("encoding", "NAME", "The encoding of text that is not UTF-8, such as cp1252.", _encoding),
        Option("date_format", "FORM", "The form of dates that are not like 2024-12-31, such as %d.%m.%Y.", _texts,
               repeats=True),
        Option("timezone", "ZONE", "Read timestamps that have a zone or an offset in this one, such as Europe/Paris.",
               lambda flag, zone: str(zone)),  # in Python it can be a ZoneInfo
        Option("sheet", "NAME", "The sheet of a workbook to read.", _texts, repeats=True, data_words="The sheet {}"),
    ),
    "Where it runs": (
        Option("threads", "N", "Threads in this process.  [default: all usable cores]", partial(whole, most=4096)),
        Option("workers", "N", "Start a local Dask cluster of N processes.", partial(whole, most=1024)),
        Option("scheduler", "ADDRESS", "Use a running Dask cluster."),
        Option("memory", "SIZE", "What one process may use, such as 2GB."),
        Option("scratch", "DIR", "The folder or bucket for partitions.  [default: the temporary one]"),
    ),
    "Other": (
        Option("config", "FILE.toml", "Take flags from this file. The command line wins."),
    ),
}
# fmt: on

OPTIONS = {option.name: option for group in GROUPS.values() for option in group}

# Every command that takes transactions has these flags.
READING = tuple(each.name for title in ("Columns", "Which data", "Cleaning", "File format") for each in GROUPS[title])
# These conditions are for `rules`, but `read` takes them too, because it still has the columns of the items.
SIDES = ("antecedent_in", "consequent_in")
# A Dask client is an object, so `client` is a keyword and no flag.
EXECUTION = (*(each.name for each in GROUPS["Where it runs"]), "client")


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def check(name: str, given: Any) -> Any:
    """The value of an option from what the user gave for it, or None if that is None."""
    option = OPTIONS[name]
    if given is None:
        return None
    if option.check:
        return option.check(flag_of(name), given)
    return given if option.takes else bool(given)


def checked(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the options that are set, in the order of the table."""
    if unknown := keywords.keys() - OPTIONS.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    values = {name: check(name, keywords[name]) for name in OPTIONS if name in keywords}
    return {name: value for name, value in values.items() if value is not None and not _is_empty(value)}


def _is_empty(value: Any) -> bool:
    return value is False or (isinstance(value, tuple) and not value)
