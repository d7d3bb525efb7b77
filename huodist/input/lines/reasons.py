"""Why a line is left out, or is worth a word though it is kept, as the summary says it."""

FILTERED = "lines that --where ruled out"
NO_TRANSACTION = "lines with no transaction"
NO_SEGMENT = "lines with no value for --per"
INVALID = "lines with a missing or unreadable number"
NO_ITEM = "lines with no item"
REPEATED = "lines that another file repeats"
REPLACED = "lines of a transaction that a later file has again"
SUBTOTALS = "subtotals of a transaction"
NO_QUANTITY = "items whose quantity sums to 0"
RETURNS = "returns, not matched with sales"
MATCHED = "returns matched with a sale"
CANCELLED = "sales that a return cancels, in whole or in part"
UNMATCHED = "returns with no sale to cancel"

UNJOINED = "lines with no match in {flag}, without its columns"
UNLISTED = "lines with no item, as part of the total"
EMPTY = "transactions with no item"

CUTTING = (FILTERED, NO_SEGMENT, INVALID)  # these take lines out of baskets
KEPT = (UNLISTED, EMPTY)
ORDER = (
    *(FILTERED, NO_TRANSACTION, NO_SEGMENT, INVALID, REPEATED, REPLACED, SUBTOTALS, NO_ITEM),
    *(RETURNS, MATCHED, CANCELLED, UNMATCHED, NO_QUANTITY, *KEPT),
)
