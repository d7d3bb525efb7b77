"""What `--products` and `--join` ask for."""

import os
import re
from collections.abc import Mapping
from dataclasses import field
from pathlib import PurePath
from typing import Any

from huodist.errors import InputError
from huodist.model.frozen import Frozen
from huodist.storage.urls import argument_without_secrets


class Join(Frozen):
    column: str | None  # None for --products, which joins on the item
    table: Any = field(default=None, compare=False, repr=False)  # a path or a frame

    @property
    def columns(self) -> list[str]:
        """The columns of a key such as `store,sku`. They count unless one column has that whole name."""
        return [name.strip() for name in self.column.split(",")] if self.column else []

    @property
    def flag(self) -> str:
        return "--products" if self.column is None else f"--join {self.column}"

    @property
    def shown(self) -> str:
        """The flag's value for a result's record, which travels: with the file's name, and not its path."""
        is_path = isinstance(self.table, str | os.PathLike)
        name = PurePath(argument_without_secrets(os.fspath(self.table))).name if is_path else "a table"
        return name if self.column is None else f"{self.column}={name}"


def joins_of(products: Any, join: Any) -> tuple[Join, ...]:
    """The joins in their order. `join` is `COLUMN=FILE`, a dict of column to table, or a list of those.

    A key of several columns is `A,B`, or in a dict also a tuple.
    """
    joins = [] if products is None else [Join(None, products)]
    for given in join if isinstance(join, list | tuple) else [join]:
        if isinstance(given, Mapping):
            joins += [
                Join(",".join(map(str, key)) if isinstance(key, tuple) else str(key), given[key]) for key in given
            ]
        elif isinstance(given, str) and (parts := re.fullmatch(r"((?:(?!://)[^=])+?) *= *(.+)", given)):
            joins.append(Join(parts[1], parts[2]))
        else:
            what = repr(argument_without_secrets(given)) if isinstance(given, str) else f"a {type(given).__name__}"
            raise InputError(f"--join takes COLUMN=FILE, such as order_id=orders.csv, and got {what}.")
    return tuple(joins)
