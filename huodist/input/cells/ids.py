"""The ids that cells mean, whatever their type in each file."""

from collections.abc import Sequence
from contextlib import suppress
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input.returns import text_keys
from huodist._kernels.input.spelling import integers
from huodist.errors import InputError
from huodist.input.cells.arrow import TEXT, Coded, decoded, distinct, only_where, rank, strings, text_buffers, trimmed
from huodist.model.arrays import Codes, flags, is_text, present, to_arrow, to_numpy

_ZEROS = r"^(-?(?:0|[1-9]\d*))(?:[.,]00?|\.0{4,})$"  # 123.000 can have a thousands mark
_FRACTION = r"^-?\d*[.,]\d*[1-9]\d*$"


def encode(array: pa.Array, untyped: bool) -> Coded:
    """The column's ids, as positions in its distinct values. Cells such as 7 and 7.0 give the same value twice."""
    if pa.types.is_dictionary(array.type):
        used = distinct(array.indices)
        return Coded(used.positions, clean(array.dictionary.take(used.values), untyped))
    coded = distinct(_integers_if_all(array) if untyped else array)
    return Coded(coded.positions, clean(coded.values, untyped))


def clean(array: pa.Array, untyped: bool) -> pa.Array:
    """The ids that the cells mean: 17850.0 is 17850, padding is no part of one, and a blank is null.

    Text from a format that has no types is `untyped`, and becomes integers if nothing is lost.
    """
    array = decoded(array)
    if pa.types.is_floating(array.type):
        array = only_where(array, ~np.isnan(to_numpy(array)))
        return _cast_if_all(array, pa.int64())
    if pa.types.is_decimal(array.type):
        return _cast_if_all(array, pa.int64())
    if pa.types.is_timestamp(array.type) and array.type.tz:
        return _in_a_known_zone(array)
    if _is_binary(array.type):
        array = _cast_if_all(array.cast(pa.large_binary()), TEXT)
    if untyped:
        array = _integers_if_all(array)
    if is_text(array.type):
        array = composed(trimmed(array).cast(TEXT))
        return _integers_if_all(array) if untyped else array
    return array


def unify(parts: Sequence[pa.Array], column: str, examples: Sequence[pa.Array] = ()) -> tuple[pa.Array, Codes]:
    """The distinct ids of all the parts, ascending, and each cell's position in them. Null is -1.

    `examples` are ids from elsewhere in the column, which only help to settle the type.
    """
    kinds = {part.type for part in (*parts, *examples) if part.null_count < len(part)}
    kind = _common_type(kinds, [*parts, *examples], column)
    alike = [part.cast(kind) if part.null_count < len(part) else pa.nulls(len(part), kind) for part in parts]
    ids, codes = rank(pa.nulls(0, kind), *alike)
    known = pa.concat_arrays([ids, *(part.cast(ids.type) for part in examples)]) if examples else ids
    whole = _whole(known)
    if (len(kinds) > 1 or whole is not known) and (whole := _integers_if_all(whole)) is not known:
        ids, ranks = rank(whole[: len(ids)])
        codes = np.append(ranks, np.int32(-1))[codes]
    if ids.type == TEXT and ids.nbytes < 2**31:
        ids = ids.cast(pa.string())
    return ids, codes


def as_keys(ids: pa.Array) -> pa.Array:
    """Clean ids as text, which every type can be compared as. 123.0 becomes 123."""
    ids = ids.cast(TEXT)
    return pc.replace_substring_regex(ids, _ZEROS, r"\1") if _has_marks(ids) else ids


def value_hashes(ids: pa.Array) -> Codes:
    """A hash of each clean id, which doesn't depend on its type. That of null is 0."""
    texts = ids.view(TEXT) if ids.type == pa.large_binary() else as_keys(ids)
    return (text_keys(*text_buffers(texts)) % (2**31 - 1)).astype(np.int32) * present(ids)


def has_fractions(ids: pa.Array) -> bool:
    """Whether some id is text such as 1.5. In such a column 1.0 is a size or a version, and differs from 1."""
    return is_text(ids.type) and _has_marks(ids) and bool(flags(pc.match_substring_regex(ids, _FRACTION)).any())


def _has_marks(texts: pa.Array) -> bool:
    text = text_buffers(texts)[1]
    return bool((text == ord(".")).any() or (text == ord(",")).any())


def _whole(ids: pa.Array) -> pa.Array:
    """A column's distinct ids, with 123 in place of 123.0.

    If the column also has words, 123.0 changes only where 123 occurs too. If it has a fraction, nothing changes.
    """
    if not is_text(ids.type) or (bare := as_keys(ids)).equals(ids) or has_fractions(ids):
        return ids
    return bare if _integers_if_all(bare) is not bare else pc.if_else(pc.is_in(bare, value_set=ids), bare, ids)


def _integers_if_all(array: pa.Array) -> pa.Array:
    if not is_text(array.type):
        return array
    offsets, text = text_buffers(array)
    if (numbers := integers(offsets, text)) is None:
        return array
    valid = (offsets[1:] > offsets[:-1]) & present(array)
    return to_arrow(numbers, None if valid.all() else valid)


def composed(texts: pa.Array) -> pa.Array:
    """The texts in Unicode's composed form (NFC), since macOS can store a letter and its accent separately."""
    if text_buffers(texts)[1].max(initial=0) < 0xCC:
        return texts
    apart = pc.match_substring_regex(texts, "[\u0300-\u036f\u1161-\u11c2\u3099\u309a]")
    return pc.replace_with_mask(
        texts, apart, strings([normalize("NFC", text) for text in texts.filter(apart).to_pylist()])
    )


def _in_a_known_zone(instants: pa.Array) -> pa.Array:
    """Older versions of Arrow can't print a timestamp whose zone is an offset such as +02:00. It then gets UTC."""
    try:
        instants[:1].cast(TEXT)
    except pa.ArrowInvalid:
        return instants.cast(pa.timestamp(instants.type.unit, "UTC"))
    return instants


def _cast_if_all(array: pa.Array, kind: pa.DataType) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        return array.cast(kind)
    return array


def _is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind)


def _common_type(kinds: set[pa.DataType], parts: Sequence[pa.Array], column: str) -> pa.DataType:
    if len(kinds) <= 1:
        return next(iter(kinds), pa.int64())
    if all(map(pa.types.is_integer, kinds)):
        huge = any(pc.max(part).as_py() >= 2**63 for part in parts if part.type == pa.uint64() and len(part))
        return TEXT if huge else pa.int64()
    if all(map(pa.types.is_timestamp, kinds)) and len(zones := {kind.tz for kind in kinds}) == 1:
        return pa.timestamp(max((kind.unit for kind in kinds), key=["s", "ms", "us", "ns"].index), zones.pop())
    fractional = [kind for kind in kinds if pa.types.is_floating(kind) or pa.types.is_decimal(kind)]
    if len(fractional) == 1 and kinds == {fractional[0], pa.int64()}:
        return pa.decimal128(38, fractional[0].scale) if pa.types.is_decimal(fractional[0]) else fractional[0]
    if kinds == {TEXT, pa.large_binary()}:
        return pa.large_binary()
    if not any(pa.types.is_timestamp(kind) or _is_binary(kind) for kind in kinds):
        return TEXT
    raise InputError(
        f"The column {column} holds {' in one file and '.join(sorted(map(str, kinds))[:2])} in another, "
        "so its ids can't be matched. Give it one type in all files."
    )
