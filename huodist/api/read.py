"""`huodist.read`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from huodist.api.calls import Call, public
from huodist.database.transactions import Transactions
from huodist.pipeline.run import opened

Column = str | int


@public
def read(
    source: Any,
    *,
    transaction: Column | Sequence[Column] | None = None,
    item: Column | None = None,
    name: Column | Sequence[Column] | None = None,
    utility: Column | None = None,
    quantity: Column | None = None,
    price: Column | None = None,
    no_values: bool = False,
    products: Any = None,
    join: Any = None,
    where: Any = None,
    focus: Any = None,
    antecedent_in: Any = None,
    consequent_in: Any = None,
    level: Column | Sequence[Column] | None = None,
    hierarchy: Column | Sequence[Column] | None = None,
    bulk: int | Sequence[int] | None = None,
    across: Column | None = None,
    min_basket_items: int | None = None,
    customer: Column | None = None,
    time: Column | None = None,
    within: Column | Sequence[Column] | None = None,
    per: Column | None = None,
    window: int | None = None,
    returns: str = "match",
    duplicates: str | None = None,
    format: str | None = None,
    ignore: Column | Sequence[Column] | None = None,
    item_separator: str | None = None,
    no_header: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    date_format: str | Sequence[str] | None = None,
    timezone: str | None = None,
    sheet: str | Sequence[str] | None = None,
    skip_invalid: bool = False,
    fill_down: bool = False,
    config: Any = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
) -> Transactions:
    """Read transactions, which can then be mined any number of times.

    They stay in memory if they fit, and otherwise in `scratch` for as long as the result is in use.

    Repeated lines are summed, and returns cancel their sales. The result's `origin` says which columns
    were used, and what was left out.

    Parameters
    ----------
    source : path, list of paths, data frame, list or dict
        Files, folders, globs or URLs of Parquet, CSV, TSV, xlsx, JSON, SPMF text or zip, or `"-"` for standard
        input. A pandas, polars, Arrow or Dask frame, a DuckDB result, or a 0/1 matrix of NumPy or SciPy.
        A list of baskets, each a list of items or a dict of item to utility.
    transaction : str or list of str, optional
        The column or columns that identify a transaction. `"COLUMN:date"` is a timestamp's day,
        here and wherever a column is named. So are `:week`, `:month`, `:quarter`, `:year`, `:weekday` and `:hour`.
    item, name : str, optional
        The columns of the item's id and of its name. With a list as `name`, the columns are joined with spaces.
    utility, quantity, price : str, optional
        The column of a line's value, or the two whose product it is. These six keywords default to
        the columns of their own names, in any letter case.
    no_values : bool
        Count each line as 1, whatever numbers the table has.
    products : path or data frame, optional
        A table with a row for each item, whose columns serve any other keyword.
    join : dict, optional
        For each column, a path or data frame with a row for each of its values: `{"order": "orders.csv"}`.
        A key of several columns is `"store,sku"` or a tuple. Later joins can use the columns of earlier ones.
    where : str, Arrow expression or list of them, optional
        Keep only the lines that meet each condition, such as `"Country in France,Spain"`.
    focus : str, Arrow expression or list of them, optional
        Only items that meet each condition can be in a pattern or a rule. Transactions stay whole.
    antecedent_in, consequent_in : str, Arrow expression or list of them, optional
        Conditions like those of `focus`, for one side of the rules that `rules` finds in these transactions.
    level : str or list of str, optional
        Mine this column's values, such as a category, in place of the items. Several columns make one item.
    hierarchy : str or list of str, optional
        Columns that group the items, from narrow to broad. Each value is an item too, with the id `COLUMN=value`.
    bulk : int or list of int, optional
        An item of which a basket has N units or more is also the item `ID×N+`.
    across : str, optional
        No two items of a pattern or a rule have the same value in this column.
    min_basket_items : int, optional
        Leave out transactions with fewer items.
    customer : str, optional
        The column of who made the transaction.
    time : str, optional
        The column of when a transaction took place. The earliest of its lines counts.
    within : str or list of str, optional
        A column of the transaction, such as its store, that `adjusted_lift` and `p_value` allow for, as they do
        for its day. Several columns count by their combinations.
    per : str, optional
        Search each value of this column on its own.
    window : int, optional
        With a period as `per`, each segment is that period and the `window - 1` before it.
    returns : {"match", "ignore"}
        Whether a return cancels its sale in another transaction, or is only left out.
    duplicates : {"drop", "latest", "sum"}, optional
        For transactions that several files repeat, which are otherwise an error: count them once, take each
        from the last file that has it, or add them up.
    format : {"lines", "onehot", "attributes", "wide", "baskets", "spmf"}, optional
        The shape of the data, where the file's ending and the columns' types don't say it.
    ignore : str or list of str, optional
        The columns of a one-hot, attributes or wide table that hold no items.
    item_separator : str, optional
        What parts the items where one cell holds several, as in `tea, mug` or `['tea', 'mug']`.
    no_header : bool
        The file has no header, and its columns go by number from 1.
    separator, decimal, encoding : str, optional
        How a text file is written: `";"`, `","`, `"cp1252"`. An error asks for them if needed.
    date_format : str or list of str, optional
        The form of dates that are not written year first, such as `"%d.%m.%Y"`. The first that fits a cell counts.
    timezone : str, optional
        The zone in which to read timestamps that have a zone or an offset, such as `"Europe/Paris"`.
    sheet : str or list of str, optional
        The sheets of a workbook to read.
    skip_invalid : bool
        Leave out and count the lines with a missing or unreadable number, which are otherwise an error.
    fill_down : bool
        A line with no transaction belongs to the one above it, as under merged cells.
    config : path, optional
        A TOML file whose keys are these keywords. Those in the call win.
    threads, workers, scheduler, client, memory, scratch : optional
        Where the tasks run, as for `huodist.mine`.

    Returns
    -------
    Transactions

    Raises
    ------
    InputError
        If the data or an option is wrong. The message gives the cause and the fix.

    Examples
    --------
    >>> import huodist
    >>> huodist.read([{"tea": 3.5, "cup": 6}, {"tea": 7}])
    <2 transactions of 2 items, with 3 entries>
    >>> lines = {"bill": [1, 1, 2, 2], "sku": ["tea", "cup", "tea", "tea"], "quantity": [2, 1, 1, -1]}
    >>> sales = huodist.read(lines, transaction="bill", item="sku")
    >>> len(sales), sales.origin.left_out[0].count
    (1, 1)
    """
    call = Call.of({"transactions" if name == "source" else name: value for name, value in locals().items()})
    with opened(call.source, **call.execution) as (data, _):
        return data
