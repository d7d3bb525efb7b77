"""Items that are no products, told by their names: charges such as postage, and placeholders such as NONE.

Postage really does go with what people order by post, so no measure can set it apart. The commands that choose their
own thresholds leave such items out, and say which they were.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist.database.items import PRODUCT
from huodist.database.lookup import find_items
from huodist.database.transactions import Transactions
from huodist.model.arrays import Counts, Flags, flags, is_number, to_arrow
from huodist.model.frozen import Frozen

# A name that ends in one of these is a charge.
_ENDINGS = (
    "postage|shipping|freight|surcharges?|fees?|charges|(service|packing|delivery|handling|bag) charge|commission"
    "|(carrier|shopping|plastic) bags|(bottle|crv|can) deposits?|versand(kosten)?|verzendkosten|frais de port"
    "|gastos de env[ií]o|spese di spedizione"
)
# So is one that has only these words, with any of those below. A "carriage clock" is a product.
_WORDS = (
    "postage|shipping|freight|carriage|delivery|handling|p&p|fees?|charges?|discounts?|coupons?|rounding|tax|vat|tips?"
    "|gratuity|deposits?|manual|adjustments?|(carrier|shopping) bag|pfand|rabatt|livraison|env[ií]o"
)
_BESIDE = (
    "standard|express|next|same|day|free|flat|rate|home|local|international|uk|eu|us|and|packing|packaging|costs?"
    "|sales|service|order|items?|protection|insurance|store|mfg|misc"
)
_GAP = r"[^\pL]"
_CHARGE = (
    rf"(^|{_GAP})({_ENDINGS}){_GAP}*$"
    rf"|^{_GAP}*(({_BESIDE}){_GAP}+)*({_WORDS})({_GAP}+({_WORDS}|{_BESIDE}))*{_GAP}*$"
)
# The whole of a name that stands for a missing product or category.
_NOTHING = (
    r"none|null|nil|nan|n/?a|unknown|undefined|unassigned|uncategori[sz]ed|unclassified|unspecified|blank|missing|tb[acd]"
    r"|not (set|applicable|available|specified|assigned)|no (item|product|name|category|(\pL+ )?description)"
)
_PLACEHOLDER = rf"^[\s\pP]*(({_NOTHING})( (item|product|category))?[\s\pP]*)?$"

_PART_OF_LEVEL = 0.25  # of a level's baskets. With more from charges, the level goes with whatever they go with.


class Charges(Frozen, eq=False):
    """The charges and the placeholders among the items of some transactions."""

    data: Transactions
    codes: Counts

    @staticmethod
    def of(
        data: Transactions, include: Iterable[str] = (), exclude: Iterable[str] = (), supports: Counts | None = None
    ) -> "Charges":
        """Find the charges. An item that the user names with --include or --exclude never counts as one.

        Given the items' `supports`, a level also counts as one if it owes many of its baskets to charges.
        """
        names, is_product = data.items.labels, data.items.heights == PRODUCT
        found = _matching(names, _CHARGE) | _matching(data.item_ids, _PLACEHOLDER)
        unnamed = _matching(names, _PLACEHOLDER) & is_product
        if unnamed.sum() == 1:  # if several items have such a name, they are products whose names are missing
            found |= unnamed
        found = data.items.standing_for(found)
        if (values := data.items.columns.get("value")) is not None:  # of a hierarchy
            found |= (data.items.heights > PRODUCT) & _matching(values, f"{_CHARGE}|{_PLACEHOLDER}")
        if supports is not None:
            under, products = np.zeros(len(found) + 1), np.flatnonzero(found & is_product)
            np.add.at(under, data.items.lineage[products, 1:], supports[products, None])  # -1 is the spare last place
            found |= under[:-1] > _PART_OF_LEVEL * supports
        for flag, named in (("--include", include), ("--exclude", exclude)):
            found[list(find_items(flag, tuple(named), data, namesakes=True))] = False
        return Charges(data, np.flatnonzero(found))

    def reaching(self, supports: Counts, min_support: int) -> "Charges":
        """The charges that reach this support. A rarer one is in no pattern, and would only lengthen a command."""
        return Charges(self.data, self.codes[supports[self.codes] >= min_support])

    @property
    def ids(self) -> list[str]:
        """The ids of the charges, as --exclude takes them."""
        return self._texts(self.data.item_ids)

    @property
    def names(self) -> list[str]:
        """The names of the charges as a person knows them, without repeats."""
        return list(dict.fromkeys(self._texts(self.data.items.labels)))

    def _texts(self, labels: pa.Array) -> list[str]:
        return labels.take(to_arrow(self.codes)).cast(pa.string()).to_pylist()


def _matching(labels: pa.Array, pattern: str) -> Flags:
    if is_number(labels.type):  # no number is a charge, and compiling a pattern takes milliseconds
        return np.zeros(len(labels), np.bool_)
    return flags(pc.match_substring_regex(labels.cast(pa.string()), pattern, ignore_case=True))
