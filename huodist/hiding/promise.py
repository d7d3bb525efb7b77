"""What a user asks of `hide`, checked before any data is read, and then put in the data's terms."""

from huodist.association.itemsets import lattices
from huodist.association.lattice import Lattice
from huodist.association.request import Ratio, RuleRequest
from huodist.database.lookup import Items, as_texts, find_items
from huodist.database.scope import Scope
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.frozen import Frozen
from huodist.model.numbers import Number
from huodist.model.options import check
from huodist.model.question import Question
from huodist.runtime.runner import Runner


class Promise(Frozen):
    """No rule with one of these items reaches both thresholds."""

    sensitive: tuple[int, ...]
    min_support: int
    min_confidence: Ratio
    max_patterns: int | None

    def itemsets(self, without: tuple[int, ...] = ()) -> Question:
        return Question(by="support", min_support=self.min_support, exclude=without)

    def lattice(self, data: Transactions, runner: Runner, without: tuple[int, ...] = ()) -> Lattice:
        """The frequent itemsets."""
        scope, fix = Scope.of(data), "Raise --min-support."
        return next(lattices(scope, self.itemsets(without), self.max_patterns, fix, runner))[0]


class HideRequest(Frozen):
    sensitive: tuple[str, ...]
    rules: RuleRequest
    seed: int

    @staticmethod
    def of(
        sensitive: Items,
        min_support: Number | None,
        min_confidence: Number | None,
        method: str,
        seed: Number,
        max_patterns: Number | None,
    ) -> "HideRequest":
        """The arguments are those of `huodist.hide`."""
        if not (items := as_texts(sensitive)):
            raise InputError("--sensitive is missing. Give the id or the name of each item to hide.")
        check("method", method)
        rules = RuleRequest.of(min_support=min_support, min_confidence=min_confidence, max_patterns=max_patterns)
        return HideRequest(items, rules, check("seed", seed) or 0)

    def promise(self, data: Transactions) -> Promise:
        data.require_all_lines("hide")
        if data.segment_ids is not None:
            raise InputError(
                "hide doesn't take --per: a rule that is hidden in each segment can show in their union. "
                "Leave it out, or hide one segment at a time with --where."
            )
        return Promise(
            sensitive=find_items("--sensitive", self.sensitive, data, namesakes=True),
            min_support=self.rules.min_support.count_of(len(data)),
            min_confidence=Ratio.of(self.rules.min_confidence),
            max_patterns=self.rules.shared.max_patterns,
        )
