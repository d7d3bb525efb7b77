"""What was read and what was asked, in words, for the summary and the report."""

from dataclasses import replace

from huodist.model.about import About
from huodist.model.options import flag_of
from huodist.model.origin import LeftOut, Origin
from huodist.model.text import counted, listed, printable, shell_word, shortened

_CUT = (
    "--where took items out of their baskets, so the measures are of what is left. "
    "To choose items and keep baskets whole, use --focus."
)


def what_was_read(origin: Origin, transactions: int, items: int | None) -> str:
    size = counted(transactions, "transactions") + ("" if items is None else f" of {counted(items, 'items')}")
    lines = f"{counted(origin.lines, 'lines')} of " if origin.lines else ""
    sources = [shortened(source, 200) for source in origin.sources]
    alone = "; every basket has one item, so no items go together" if origin.one_item_each else ""
    return (f"{size}, from {lines}{listed(sources, 3)}" if sources else size) + alone


def columns_used(origin: Origin) -> str:
    """The column of each role, and what stands in for values if there are none."""
    roles = [role if column == role else f"{role}={shortened(column, 60)}" for role, column in origin.columns.items()]
    unvalued = [] if origin.has_values else ["no values, so each mention of an item counts as 1"]
    return "; ".join(filter(None, [", ".join(roles), *unvalued]))


def about_input(origin: Origin) -> list[tuple[str, str]]:
    """The labelled lines of a summary that follow its first."""
    lines = [("Period", period(origin)), ("Zone", _zone(origin)), ("Columns", columns_used(origin))]
    lines += [("Where", condition) for condition in conditions(origin)]
    lines += [("Focus", _focus(origin)), ("Cut", _cut(origin)), ("Note", _CUT if origin.cut_by_item else "")]
    lines += [("Left out", part) for part in what_was_left_out(origin)]
    lines += [("Kept", part) for part in what_was_kept(origin)]
    return [line for line in lines if line[1]]


def _cut(origin: Origin) -> str:
    if not origin.cut_baskets:
        return ""
    flags = " or ".join(["--where"] * ("where" in origin.chosen) + ["--per"] * ("per" in origin.columns))
    baskets = "at least " * origin.partly_unread + counted(origin.cut_baskets, "baskets")
    return f"{baskets} whose lines differ for {flags}, so the measures are of parts of baskets"


def _focus(origin: Origin) -> str:
    conditions = " and ".join(shortened(condition, 200) for condition in origin.chosen.get("focus", ()))
    if origin.in_focus is None:
        return conditions
    return f"{counted(origin.in_focus, 'items')}{', on the lines' * origin.focus_by_line} where {conditions}"


def period(origin: Origin) -> str:
    """From the first day to the last."""
    return " to ".join(dict.fromkeys(moment.partition(" ")[0] for moment in origin.period or ()))


def _zone(origin: Origin) -> str:
    if "timezone" in origin.chosen:
        return origin.zone or "none: no timestamp in use has a zone or an offset, so --timezone changed nothing"
    return origin.zone and f"{shortened(origin.zone, 200)}; --timezone gives days and hours in another"


def conditions(origin: Origin) -> list[str]:
    return [shortened(condition, 200) for condition in origin.chosen.get("where", ())]


def what_was_left_out(origin: Origin) -> list[str]:
    return [_counted(part) for part in origin.left_out if part.count]


def what_was_kept(origin: Origin) -> list[str]:
    return [_counted(part) for part in origin.kept if part.count]


def _counted(part: LeftOut) -> str:
    worth = "" if part.value is None else f", worth {part.value:,.2f}".removesuffix(".00")
    return counted(part.count, printable(part.reason)) + worth


def flags_given(about: About) -> list[str]:
    """The options as they would be typed, from those that chose the data on."""
    about = replace(about, options=about.origin.chosen | about.options)
    return [
        flag_of(option) + ("" if value is True else f" {shell_word(str(value))}")
        for option in about.options
        for value in about.given(option)
    ]
