"""`huodist.recommend`."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from huodist.analyses.recommend.hit_rates import HitRates, hit_rates
from huodist.analyses.recommend.learning import PAGE
from huodist.analyses.recommend.offers import BasketRecommender, OtherBaskets, Recommender, RuleIndex, for_each_item
from huodist.api.calls import Call, public
from huodist.api.load import loaded
from huodist.database.lookup import Items, as_texts
from huodist.errors import InputError
from huodist.input.item_list import ItemList
from huodist.measures.given import GivenRules
from huodist.model.options import check
from huodist.pipeline.run import Destination, opened
from huodist.results.result import Result

if TYPE_CHECKING:
    from huodist.input.guess.readings import Reading

_indexed: WeakKeyDictionary[Result, tuple[ItemList | None, BasketRecommender]] = WeakKeyDictionary()


@public
def recommend(
    transactions: Any = None,
    rules: Any = None,
    *,
    basket: Items = None,
    each_item: bool = False,
    only: Any = None,
    top: int | None = None,
    test: bool = False,
    seed: int | None = None,
    per: str | int | None = None,
    output: str | PathLike[str] | None = None,
    save_rules: str | PathLike[str] | None = None,
    resume: bool = False,
    config: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
    **reading: Any,
) -> Result | HitRates:
    """Offer each basket the first items that it lacks, going down the rules whose antecedent it holds.

    Without `rules`, it learns them from the transactions. It then finds the columns, needs no threshold, and offers
    no charges, placeholders or items that have stopped selling.

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
        The baskets. Items are matched by id, and those that are in no rule are ignored and counted.
    rules : Result, path or data frame, optional
        Their order decides. A frame can be mlxtend's.
    basket : item or list of items
        One basket, by ids or names, to make the offers for. A `Result` of rules is indexed at the first
        such call, so later calls with the same one are quick.
    each_item : bool
        Make the offers for each item alone, as for a product's page. `because` has that item.
    only : path, data frame or list of items
        Offer only these items, by id or name, such as those in stock.
    top : int
        The most offers for a basket, which is 5 by default.
    test : bool
        Hide an item of each basket, and return how often the offers find it. Without `rules`, learn from the
        first four fifths of the transactions, and test on the rest.
    seed : int
        With `test`, hide other items.
    per : str
        Give each basket the rules of its own segment, if they were mined with `per`.
    save_rules : str or path
        Write the rules that it learns, for a later `rules`.
    output, resume, config, threads, workers, scheduler, client, memory, scratch
        As for `mine`.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Result
        A row for each offer: `transaction`, `rank`, `item`, `because` (the antecedent), `rule` (its number,
        from 1) and the rule's measures. If the items have names, `name` and `because_names` have them. With
        `each_item`, there is no `transaction` and no `rule`.
    HitRates
        With `test`: `hit_rate`, `cosine_hit_rate`, `bestseller_hit_rate`, each method's counts in `scores`,
        and a `caution` if the rules came from these baskets.

    Raises
    ------
    InputError
        If `rules` holds something else, such as patterns, or if the data or an option is wrong.

    Examples
    --------
    >>> import huodist
    >>> baskets = [["tea", "milk"], ["tea", "milk", "jam"], ["tea", "jam"], ["tea", "milk"]]
    >>> [(offer["because"], offer["item"]) for offer in huodist.recommend(baskets, each_item=True, top=1)]
    [(['jam'], 'tea'), (['milk'], 'tea'), (['tea'], 'milk')]
    >>> rules = huodist.rules(baskets, min_support=2, min_confidence=0.5)
    >>> for offer in huodist.recommend(rules=rules, basket=["tea"]):
    ...     print(offer["rank"], offer["item"], offer["because"], offer["confidence"])
    1 milk ['tea'] 0.75
    2 jam ['tea'] 0.5
    """
    arguments = dict(locals())
    if transactions is not None:
        return with_choices(arguments).outcome
    _check(arguments)
    count = PAGE if top is None else top if type(top) is int and 0 < top < 2**31 else check("top", top) or PAGE
    (rules, sources), listed = loaded(rules), None if only is None else ItemList.of(only)
    if basket is None:
        offers = for_each_item(RuleIndex.of(GivenRules.of(rules)).offering(listed), count)
    else:
        offers = _for_baskets(rules, listed).offers(as_texts(basket), count)
    if output is not None:
        Destination(output).check((*sources, *(listed.sources if listed else ())))
        offers.write(output, scratch=scratch)
    return offers


class Choices(NamedTuple):
    """What a run on some transactions gave, and what it chose. The command prints all of it."""

    outcome: Result | HitRates
    reading: "Reading | None"  # None if rules were given, since no column is chosen then
    charges: list[str]


def with_choices(arguments: Mapping[str, Any]) -> Choices:
    """Run `recommend` on transactions, given its keywords, and return the result with what was chosen."""
    _check(arguments)
    call, reading = Call.of(arguments), None
    given = call.options.get
    top, seed = check("top", given("top")) or PAGE, check("seed", given("seed")) or 0
    (rules, sources), only = loaded(given("rules")), None if given("only") is None else ItemList.of(given("only"))
    sources += only.sources if only else ()
    save = None if given("save_rules") is None else Destination(given("save_rules"))
    if save:
        save.check((*call.source.paths, *sources))
        if str(save.location) == str(call.destination.location):
            raise InputError("--save-rules and -o name the same file. Give each its own.")
    if rules is None:
        call, reading = call.with_columns()
    recommender = Recommender(None if rules is None else GivenRules.of(rules), top, only, save)
    if given("test"):
        with opened(call.source, **call.execution) as (data, runner):
            rates = hit_rates(recommender, bool(given("each_item")), seed, data, runner)
        return Choices(rates, reading, recommender.charges)
    basket = None if given("basket") is None else as_texts(given("basket"))
    analysis = OtherBaskets(recommender, basket) if given("each_item") or basket is not None else recommender
    return Choices(call.store(analysis, sources), reading, recommender.charges)


def _check(arguments: Mapping[str, Any]) -> None:
    given = arguments.get
    has_input, has_rules, has_basket = (given(name) is not None for name in ("transactions", "rules", "basket"))
    if not (has_input or has_rules):
        raise InputError("Give INPUT, to learn rules from, or --rules with a result of `huodist rules`.")
    if has_basket and given("each_item"):
        raise InputError("--basket asks about one basket, and --each-item about every item. Keep one.")
    if has_rules and has_input == has_basket and (has_basket or not given("each_item")):
        raise InputError("With --rules, give either INPUT, for many baskets, or --basket ITEM, or --each-item.")
    if given("test") and (has_basket or not has_input or given("output") is not None):
        raise InputError("--test prints the rates for the baskets of an INPUT. Leave out --basket and -o, or --test.")
    if given("seed") is not None and not given("test"):
        raise InputError("--seed chooses the items that --test hides. Add --test, or leave it out.")
    if given("save_rules") is not None and (has_rules or given("test")):
        raise InputError(
            "--save-rules keeps the rules that are learnt from all of INPUT. Leave out --rules and --test."
        )


def _for_baskets(rules: Any, only: ItemList | None) -> BasketRecommender:
    """A result can't change, so its index is kept until it is asked with another list of items."""
    kept = _indexed.get(rules) if isinstance(rules, Result) else None
    if kept is None or kept[0] != only:
        kept = only, BasketRecommender(RuleIndex.of(GivenRules.of(rules)).offering(only))
        if isinstance(rules, Result):
            _indexed[rules] = kept
    return kept[1]
