"""The record of a run that is stored with its rows."""

import json
from dataclasses import asdict
from functools import partial

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.origin import LeftOut, Origin
from huodist.version import __version__

KEY = b"huodist"
FORMAT_VERSION = 1

_STORED = ("kind", "by", "options", "min_support", "transactions", "items")
_STORED_ORIGIN = ("sources", "lines", "columns", "one_item_each", "left_out", "has_values", "kept", "chosen", "period")


def encode(about: About) -> str:
    """The record as JSON."""
    record = {key: getattr(about, key) for key in (*_STORED, "picked_from", "notes", "ranked", "segment_sizes", "hint")}
    record["origin"] = {key: value for key, value in asdict(about.origin).items() if key in _STORED_ORIGIN}
    return json.dumps({"format_version": FORMAT_VERSION, "written_by": __version__, **record}, default=str)


def decode(text: str | bytes, source: object) -> About:
    """The record that `encode` wrote into this source."""
    try:
        record = json.loads(text)
        if record["format_version"] <= FORMAT_VERSION:
            return _about(record)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} has damaged huodist metadata. Write the result again.") from error
    raise InputError(
        f"{source} is in version {record['format_version']} of the result format, and huodist {__version__} "
        f"reads up to version {FORMAT_VERSION}. Upgrade huodist to read it."
    )


def _about(record: dict) -> About:
    stored = record["origin"]
    origin = Origin(
        sources=tuple(stored["sources"]),
        lines=stored["lines"],
        columns=stored["columns"],
        one_item_each=stored.get("one_item_each", False),
        left_out=tuple(LeftOut(**left_out) for left_out in stored["left_out"]),
        has_values=stored["has_values"],
        kept=tuple(LeftOut(**part) for part in stored.get("kept", ())),
        chosen=dict(stored.get("chosen", {})),
        period=stored.get("period") and tuple(stored["period"]),
    )
    find_hint = record["hint"] and partial(str, record["hint"])
    return About(
        **{key: record[key] for key in _STORED},
        origin=origin,
        picked_from=record.get("picked_from"),
        notes=tuple(record.get("notes", ())),
        ranked=bool(record.get("ranked", True)),
        segment_sizes=dict(record.get("segment_sizes", {})),
        find_hint=find_hint,
    )
