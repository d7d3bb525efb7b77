"""The commands. Each calls the public function of its name, and prints the outcome. Its docstring is its help."""

from contextlib import chdir
from functools import cache, partial
from itertools import pairwise
from typing import Any

import click

import huodist
from huodist.api.calls import Call
from huodist.cli.flags import Command
from huodist.cli.messages import note, show_fact
from huodist.cli.show import show, show_choices, show_count, show_input
from huodist.input.given import CommandLine
from huodist.model.arrays import to_numpy
from huodist.model.options import check
from huodist.model.text import counted, shell_line
from huodist.results.result import Result
from huodist.runtime.storage.location import locate
from huodist.runtime.storage.urls import argument_without_secrets, without_secrets

# The argument of the commands that take another than INPUT..., and the flags that a command can't do without.
_ARGUMENTS = {"recommend": "[INPUT]...", "report": "RESULT", "generate": "NAME", "demo": None}
_REQUIRED = {"evaluate": "patterns", "match": "patterns"}
_REQUIRED |= dict.fromkeys(("hide", "report", "convert", "generate"), "output")
_MOST_LINES_TRIED = 50_000


@cache
def command(name: str) -> Command:
    """The command of this name. Making it imports its public function, and no other."""
    return Command(globals()[name], _ARGUMENTS.get(name, "INPUT..."), _REQUIRED.get(name))


def bundles(source: CommandLine, count: bool = False, **options: Any) -> None:
    """Find the best bundles that beat chance, with no threshold to give.

    It finds the columns, chooses the support and the length, and leaves out charges such as postage. It gives
    the best 20 that are no near-copies, with every measure, and the `huodist mine` command behind them.
    It takes all the options of that command, and those that you give stand.

    \b
    Examples:
      huodist bundles sales.csv
      huodist bundles sales.csv --level Category --report bundles.html
      huodist bundles sales.csv --per Store --top 5 -o bundles.xlsx
    """
    from huodist.api.bundles import prepared

    call, miner, reading = prepared(source, **_for_function(options))
    if count:
        show_count(call.count(miner))
    else:
        _show(result := call.store(miner), options)
        if reading.groups and not {"hierarchy", "level", "across"} & options.keys():
            _suggest_hierarchy(call, reading.groups, result.about.origin.lines)
    show_choices(reading, miner.charges, "mine", miner.request.given | {"details": True})


def _suggest_hierarchy(call: Call, columns: tuple[str, ...], lines: int) -> None:
    """Small data often has no bundles across its categories, and is quick to try. So there it is tried first."""
    from huodist.api.bundles import count_across

    flags = shell_line([word for name in columns for word in ("--hierarchy", name)])
    hint = f"To leave out the bundles within one {columns[0]} and find those across them, add {flags}."
    if lines > _MOST_LINES_TRIED:
        show_fact("Hint", hint)
    elif found := count_across(call, columns):
        show_fact("Hint", f"{hint} That finds {found:,}.")


def mine(source: CommandLine, count: bool = False, **options: Any) -> None:
    """Find high utility occupancy patterns, high-utility itemsets or frequent itemsets.

    A pattern's support is how many transactions hold all its items. Its occupancy is its share of
    their value, on average, and its utility is its value summed over them.

    \b
    Examples:
      huodist mine sales.parquet --min-support 0.3% --min-occupancy 0.3
      huodist mine sales.csv --transaction Order --item SKU --utility Sales --min-support 50 --top 20
      huodist mine sales.parquet --min-support 0.5% --significance 0.05 --max-overlap 0.4 --top 20
      huodist mine sales.parquet --by utility --top 50 -o best.csv
      huodist mine s3://shop/sales/ --min-support 10 -o s3://shop/job/ --scheduler tls://10.0.0.5:8786
    """
    from huodist.api.mine import count_with_record

    if count:
        show_count(count_with_record(source, **_for_function(options)))
    else:
        _show(huodist.mine(source, **_for_function(options)), options)


def rules(source: CommandLine, count: bool = False, **options: Any) -> None:
    """Find association rules: baskets with the items on the left tend to have those on the right.

    A rule's support is how many transactions hold both sides. Its confidence is the part of the
    transactions with the left side that have the right side too.

    \b
    Examples:
      huodist rules sales.parquet --min-support 0.5% --min-confidence 0.6 --significance 0.05 --top 20
      huodist rules sales.parquet --min-support 50 --min-confidence 30% --consequent 'Whole milk'
      huodist rules sales.parquet --min-support 50 --min-confidence 30% --min-improvement 5% --by lift --top 20
      huodist rules sales.parquet --min-support 1% --min-confidence 0.9 --representative -o rules.csv
    """
    from huodist.api.rules import count_with_record

    if count:
        show_count(count_with_record(source, **_for_function(options)))
    else:
        _show(huodist.rules(source, **_for_function(options)), options)


def compare(source: CommandLine, **options: Any) -> None:
    """Find the patterns that are new, rising, fading or gone, or that differ between stores.

    A pattern that reaches the thresholds in some segment of --per is measured in all of them. Its rate, the part of
    the baskets that hold it, is then tested for a change. The result has a row for each pattern in each segment.
    With no threshold, it finds the columns, chooses the support and the length, and leaves out charges.

    \b
    Examples:
      huodist compare sales/ --per Time:week --recent 2
      huodist compare sales.parquet --per Time:month --report changes.html
      huodist compare sales.parquet --per Time:week --window 4 --min-support 0.5% --min-length 2
      huodist compare sales.parquet --per Store --patterns bundles.csv -o by_store.xlsx
    """
    from huodist.api.compare import compared

    result, comparison, reading = compared(transactions=source, **_for_function(options))
    _show(result, options)
    if reading:
        show_choices(reading, comparison.charges, "compare", result.about.options)


def describe(source: CommandLine, **options: Any) -> None:
    """Profile the data, and show thresholds to try.

    It finds the columns that you don't name. It says what was read and left out, shows the first
    baskets and what could mislead a search, and counts the patterns at a grid of thresholds.

    \b
    Examples:
      huodist describe export.csv
      huodist describe export.csv --save export.toml
      huodist describe sales.csv --transaction Order --item SKU --name Product --utility Sales
    """
    from huodist.input.guess.readings import as_flags

    found = huodist.describe(source, **options)
    heading = partial(click.style, bold=True)
    click.echo("\n".join(found.lines(heading, partial(click.style, dim=True))))
    if suggestion := found.grid.suggestion():
        flags, patterns = suggestion
        flags = flags[:2] if "by" in options and "--by" in flags else flags  # it is among the arguments already
        # Every argument of `describe` but --save is one of `mine` too.
        words = click.get_current_context().meta["arguments"]
        kept = (word for last, word in pairwise(["", *words]) if "--save" not in (last, word.partition("=")[0]))
        typed = map(argument_without_secrets, kept)
        command = shell_line(["huodist", "mine", *flags, *typed, *as_flags(found.options)])
        size = f", for {'about ' * (found.grid.sample < 1)}{counted(patterns, 'patterns')}"
        title = "A first search" + ("" if "per" in found.origin.columns else size)
        click.echo(f"\n{heading(title)}\n  {command}")
    if "save" in options:
        show_fact("Wrote", without_secrets(options["save"]))


def evaluate(source: CommandLine, **options: Any) -> None:
    """Measure given patterns or rules on any data, such as another period's.

    Each pattern gets its support, occupancy, utility, lift, adjusted lift and p-value, in the given order.
    Each rule gets its measures beside those that it came with. Items are matched by id.

    \b
    Examples:
      huodist evaluate june.parquet --patterns found_in_may.parquet
      huodist evaluate sales.parquet --patterns bundles.csv --per Country -o by_country.csv
      huodist evaluate june.parquet --patterns rules_of_may.parquet --report june.html
    """
    result = huodist.evaluate(source, **_for_function(options))
    _show(result, options)
    if absent := sum(int((to_numpy(batch["support"]) == 0).sum()) for batch in result.encoded_batches()):
        show_fact("Note", f"A support of 0 in {absent:,} of {counted(len(result), 'rows')}")
        if absent == len(result):
            show_fact("Hint", "Items are matched by id. Give the --item or --level that the patterns were mined with.")


def recommend(source: CommandLine | None, **options: Any) -> None:
    """Offer each basket or product the items that go with it, with no threshold to give.

    It finds the columns and learns rules from INPUT, unless you give --rules. Going down the rules whose left side
    a basket holds, it is offered the first items that it lacks. Each offer says which rule made it.

    \b
    Examples:
      huodist recommend sales.csv --each-item -o pages.csv --save-rules rules.parquet
      huodist recommend sales.csv --test
      huodist recommend --rules rules.parquet --basket 'Rose teapot' --basket 'Earl Grey'
      huodist recommend open_baskets.parquet --rules rules.parquet --only in_stock.txt -o offers.csv
    """
    from huodist.api.recommend import PAGE, with_choices

    if not source:
        outcome, reading, charges = huodist.recommend(**options), None, list[str]()
    else:
        outcome, reading, charges = with_choices({"transactions": source, **options})
    if isinstance(outcome, Result):
        _show(outcome, options)
    else:
        show_input(outcome.about.origin, outcome.about.transactions or 0, outcome.about.items)
        click.echo(outcome)
    if "save_rules" in options:
        show_fact("Wrote", without_secrets(options["save_rules"]))
    if reading:  # the printed command writes no file, so it has no --save-rules
        show_choices(reading, charges, "recommend", {"top": options.get("top", PAGE), "save_rules": []})


def match(source: CommandLine, **options: Any) -> None:
    """List the transactions or the customers that hold a bundle, or nearly do.

    There is a row for each pattern and transaction that holds it. Items are matched by id.

    \b
    Examples:
      huodist match sales.parquet --patterns bundles.parquet -o orders.csv
      huodist match sales.parquet --patterns bundles.parquet --customer CustomerID --by-customer --missing 1
    """
    _show(huodist.match(source, **_for_function(options)), options)


def hide(source: CommandLine, output: str, **options: Any) -> None:
    """Edit transactions so that rules about sensitive items can't be mined from them.

    In the output, no rule with a sensitive item reaches both thresholds, and every other rule is as
    it was. Lower thresholds can still find the hidden rules, and this does not make data anonymous.

    \b
    Examples:
      huodist hide sales.parquet --sensitive 85123A --min-support 0.5% --min-confidence 0.3 -o shared.parquet
      huodist hide sales.csv --sensitive Gin --sensitive Rum --min-support 50 --min-confidence 40% \\
          --method delete -o shared.csv
    """
    hidden = huodist.hide(source, output=output, **options)
    show_input(hidden.origin, len(hidden.transactions), hidden.input_items)
    if hidden.origin.unnamed_values:
        show_fact("Left out", "all values. To keep them, name their column with --utility.")
    for label, text in hidden.facts():
        show_fact(label, text)
    show_fact("Wrote", str(locate(output)))


def report(result: str, output: str, **options: Any) -> None:
    """Turn a stored result into one page that works offline.

    RESULT holds patterns, rules or a comparison: Parquet, CSV, JSONL, or a folder of parts. The page
    has the measures that were stored, so give `mine` and `rules` --details to have them all.

    \b
    Examples:
      huodist mine shop.parquet --min-support 0.5% --details -o found.parquet
      huodist report found.parquet -o bundles.html
    """
    huodist.report(result, output, **options)
    show_fact("Wrote", without_secrets(output))


def convert(source: CommandLine, output: str, **options: Any) -> None:
    """Write any input as a clean table, or as text that SPMF accepts.

    Repeated lines are summed, and returns cancel their sales. What is written needs no flags to be read,
    and mines to the same patterns.

    \b
    Examples:
      huodist convert sales.xlsx --transaction Order --item SKU --utility Sales -o sales.parquet
      huodist convert baskets.csv --format baskets -o baskets.txt
    """
    written = huodist.convert(source, output, **options)
    show_input(written.origin, len(written), len(written.item_ids))
    show_fact("Wrote", str(locate(output)))


def generate(name: str, output: str, **options: Any) -> None:
    """Make up transactions for benchmarks.

    \b
    NAME is the recipe. D takes K, M and B for thousands, millions and billions.
      T10I4D100K  100,000 sparse baskets of about 10 items, made of patterns of about 4 (IBM Quest)
      A23V5D8K    8,000 dense rows of 23 correlated attributes, with 5 values each

    \b
    Examples:
      huodist generate T10I4D1000K -o t10.parquet
      huodist generate T40I10D50M --items 5000 --seed 7 -o t40/
    """
    huodist.generate(name, output=output, **options)
    note(f"Wrote the made-up database {name} to {without_secrets(output)}")


def demo(output: str | None = None) -> None:
    """Find the bundles of a small made-up shop, or write its invoice lines to practise on.

    \b
    Examples:
      huodist demo
      huodist demo -o shop.parquet
    """
    from tempfile import TemporaryDirectory

    if output is not None:
        note(f"Wrote {_write_shop(output):,} invoice lines of a made-up shop to {locate(output)}")
        return
    click.echo(
        "The bundles that sell together in a made-up shop. To run this search yourself:\n\n"
        "  huodist demo -o shop.parquet\n  huodist bundles shop.parquet\n",
        err=True,
    )
    with TemporaryDirectory() as folder, chdir(folder):
        _write_shop("shop.parquet")
        search = command("bundles")
        search.invoke(search.make_context("bundles", ["shop.parquet"]))


def _write_shop(path: str) -> int:
    from huodist.input.generated.databases import open_lines
    from huodist.input.generated.shop import SCHEMA, shop_lines

    with open_lines(locate(path), SCHEMA) as write:
        lines = shop_lines()
        write(lines)
    return lines.num_rows


def _for_function(options: dict[str, Any]) -> dict[str, Any]:
    """Without `--output`, `--long` shapes the rows that go to a pipe, which the public function never sees."""
    return {name: value for name, value in options.items() if name != "long" or "output" in options}


def _show(result: Result, options: dict[str, Any]) -> None:
    threads = check("threads", options.get("threads"))
    show(result, options.get("output"), threads, options.get("report"), "long" in options)
