"""`huodist.recommend`."""

from os import PathLike
from typing import Any
from weakref import WeakKeyDictionary

from huodist.analyses.recommend import BasketRecommender, HitRates, HitRateTest, Recommender
from huodist.api.calls import Call, public
from huodist.api.load import loaded
from huodist.database.lookup import Items, as_texts
from huodist.errors import InputError
from huodist.measures.given import GivenRules
from huodist.model.options import check
from huodist.pipeline.run import Destination, run
from huodist.results.result import Result

_TOP = 5

_indexed: WeakKeyDictionary[Result, BasketRecommender] = WeakKeyDictionary()


@public
def recommend(
    transactions: Any = None,
    rules: Any = None,
    *,
    basket: Items = None,
    top: int | None = None,
    test: bool = False,
    seed: int | None = None,
    per: str | int | None = None,
    output: str | PathLike[str] | None = None,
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

    Parameters
    ----------
    transactions : Transactions, or anything that `read` takes
        The baskets. Items are matched by id, and those that are in no rule are ignored and counted.
    rules : Result, path or data frame
        Their order decides. A frame can be mlxtend's.
    basket : item or list of items
        One basket, by ids or names, in place of `transactions`. A `Result` of rules is indexed at the first
        such call, so later calls with the same one are quick.
    top : int
        The most offers for a basket, which is 5 by default.
    test : bool
        Hide an item of each basket, and return how often the offers find it.
    seed : int
        With `test`, hide other items.
    per : str
        Give each basket the rules of its own segment, if they were mined with `per`.
    output, resume, config, threads, workers, scheduler, client, memory, scratch
        As for `mine`.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Result
        A row for each offer: `transaction`, `rank`, `item`, `because` (the antecedent), `rule` (its number,
        from 1) and the rule's measures. If the items have names, `name` and `because_names` have them.
    HitRates
        With `test`: `hit_rate`, `bestseller_hit_rate`, and a `caution` if the rules came from these baskets.

    Raises
    ------
    InputError
        If `rules` holds something else, such as patterns, or if the data or an option is wrong.

    Examples
    --------
    >>> import huodist
    >>> baskets = [["tea", "milk"], ["tea", "milk", "jam"], ["tea", "jam"], ["tea", "milk"]]
    >>> rules = huodist.rules(baskets, min_support=2, min_confidence=0.5)
    >>> for offer in huodist.recommend(rules=rules, basket=["tea"]):
    ...     print(offer["rank"], offer["item"], offer["because"], offer["confidence"])
    1 milk ['tea'] 0.75
    2 jam ['tea'] 0.5
    """
    arguments = dict(locals())
    count = _TOP if top is None else top if type(top) is int and 0 < top < 2**31 else check("top", top) or _TOP
    _check(transactions is not None, rules is not None, basket is not None, test, seed, output)
    if basket is not None:
        return _for_basket(rules, as_texts(basket), count, output)
    call, (rules, sources) = Call.of(arguments), loaded(rules)
    recommender = Recommender(GivenRules.of(rules), count)
    if test:
        return run(recommender, HitRateTest(check("seed", seed) or 0), call.source, **call.execution)
    return call.store(recommender, sources)


def _check(has_input: bool, has_rules: bool, has_basket: bool, test: bool, seed: object, output: object) -> None:
    if not has_rules:
        raise InputError("--rules is missing. Give a result of `huodist rules`, or its file.")
    if has_input == has_basket:
        raise InputError("Give either INPUT, for many baskets, or --basket ITEM for each item of one.")
    if test and (has_basket or output is not None):
        raise InputError("--test prints two rates for the baskets of an INPUT. Leave out --basket and -o, or --test.")
    if seed is not None and not test:
        raise InputError("--seed chooses the items that --test hides. Add --test, or leave it out.")


def _for_basket(rules: Any, basket: tuple[str, ...], top: int, output: str | PathLike[str] | None) -> Result:
    rules, sources = loaded(rules)
    if not isinstance(rules, Result):
        recommender = BasketRecommender(GivenRules.of(rules))
    elif (recommender := _indexed.get(rules)) is None:  # type: ignore[assignment]
        recommender = _indexed[rules] = BasketRecommender(GivenRules.of(rules))
    offers = recommender.offers(basket, top)
    if output is not None:
        Destination(output).check(sources)
        offers.write(output)
    return offers
