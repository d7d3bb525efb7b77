"""Items that are no products, such as postage, told by their names.

Postage really does go with what people order by post, so no measure can set it apart. `bundles` says which
items it took for charges, and `--include` brings one back.
"""

import pyarrow as pa

from huodist.database.transactions import Transactions
from huodist.model.arrays import Counts, to_arrow, to_numpy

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


def charges(data: Transactions, codes: Counts) -> Counts:
    """Those of these items whose names, or else whose ids, are those of charges."""
    import pyarrow.compute as pc

    labels = (data.item_ids if data.names is None else data.names).take(to_arrow(codes)).cast(pa.string())
    return codes[to_numpy(pc.match_substring_regex(labels, _CHARGE, ignore_case=True).cast(pa.int8())) > 0]
