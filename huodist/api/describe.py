"""`huodist.describe`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import tzinfo
from os import PathLike
from typing import Any, get_args

from huodist.analyses.describe import Description, description
from huodist.api.calls import Call, public
from huodist.database.signs import Negative, first_possible
from huodist.errors import InputError
from huodist.input.given import Input
from huodist.model.options import READING, check, flag_of
from huodist.model.patterns import By
from huodist.pipeline.run import opened
from huodist.runtime.storage.location import Location, locate
from huodist.runtime.storage.urls import argument_without_secrets
from huodist.runtime.storage.writing import check_output, whole_file
from huodist.search.request import Request


@public
def describe(
    transactions: Any,
    *,
    by: str | None = None,
    negative: Negative | None = None,
    save: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: str | PathLike[str] | None = None,
    **reading: Any,
) -> Description:
    """Profile the data: its size, what could mislead a search, and the patterns at some thresholds.

    A table whose columns are not named as `read` expects is read as its first rows suggest, and the
    profile says how. The counts take a few seconds at most. One that was cut off shows as "more than N".

    Parameters
    ----------
    transactions : Transactions, or any source that `read` takes
    by : {"occupancy", "utility", "support"}
        The measure whose thresholds are tried. By default the first of these that the data allows.
    negative : {"drop", "zero"}
        Leave out the items with a negative utility, or count them as 0.
    save : path, optional
        A TOML file to write the reading to, for `config`: the keywords that were given, and those that were found.
        A reading that the rows leave open is not saved.
    config, threads, workers, scheduler, client, memory, scratch
        As for `mine`. Patterns are counted on this process's threads.
    **reading
        The keywords of `read`, such as `transaction` or `where`, for data that is not read yet.

    Returns
    -------
    Description
        It prints as the command's text. `huodist.read(source, **profile.options)` reads the data the same way.

    Raises
    ------
    InputError
        If no way to read the table fits its rows. The message lists the columns and the shapes. With `save`, also if
        the rows leave the reading open. The message then has a call for each answer.

    Examples
    --------
    >>> import huodist
    >>> profile = huodist.describe([{"tea": 6, "milk": 2}, {"tea": 3, "milk": 1}, {"jam": 4}])
    >>> profile.transactions, profile.items, profile.value
    (3, 3, 16.0)
    >>> profile.grid.suggestion()
    (['--min-support', '40%', '--min-occupancy', '0.1'], 3)
    >>> huodist.describe([{"bill": 1, "sku": "tea"}, {"bill": 1, "sku": "jam"}, {"bill": 2, "sku": "tea"}]).options
    {'transaction': 'bill', 'item': 'sku'}
    """
    call = Call.of(locals())
    measures = get_args(By) if by is None else (Request.of(by=by, min_support=1).by,)

    def profile(source: Input) -> Description:
        with opened(source, **call.execution) as (data, runner):
            return description(*first_possible(data, measures, negative, runner), runner)

    if call.source.is_read:
        if save is not None:
            raise InputError("These transactions are read already, so there is no reading to save. Give their source.")
        return profile(call.source)

    from huodist.input.guess.readings import advice, readings

    if save is not None:
        check_output(locate(save), call.source.paths)
    best, *rivals = readings(call.source.inputs, call.source.options)
    settled = not rivals and not best.doubt
    if save is not None and not settled:
        raise InputError(f"--save keeps no guess, and the input leaves its reading open.\n{advice([best, *rivals])}")
    try:
        found = profile(Input(best.source, best.options))
    except InputError as error:
        raise (InputError(f"{error}\nThe input was taken as {best}") if best.found else error) from None
    if save is not None:
        where = [*(check("where", reading.get("where")) or ()), *(check("where", best.found.get("where")) or ())]
        given = {name: value for name, value in reading.items() if name not in best.found}
        _save(given | best.found | {"where": where}, locate(save))
    taken = tuple(str(each) for each in (best, *rivals) if each.found)
    doubts = tuple(filter(None, (best.doubt, best.note)))
    return replace(found, options=best.found, readings=taken, doubts=doubts, settled=settled)


def _save(keywords: dict[str, Any], location: Location) -> None:
    """Write the keywords as TOML, whose texts, numbers and lists are spelled as those of JSON are."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):  # of `join`
            value = [f"{key if isinstance(key, str) else ','.join(key)}={plain(value[key])}" for key in value]
        if isinstance(value, list | tuple):
            return [part for each in map(plain, value) for part in (each if isinstance(each, list) else [each])]
        if isinstance(value, str | PathLike | tzinfo):
            return argument_without_secrets(str(value))
        if isinstance(value, int):
            return value
        raise InputError(f"A {type(value).__name__} can't be saved in {location}. Give paths, and conditions as text.")

    values = {name: plain(keywords[name]) for name in READING if keywords.get(name) is not None}
    lines = [f"{flag_of(name)[2:]} = {json.dumps(it, ensure_ascii=False)}\n" for name, it in values.items() if it]
    with whole_file(location) as file:
        file.write("".join(lines).encode())
