"""Text for messages: users' text made safe to show or to paste into a shell, and counts and lists in words."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

_FIRST_PLURAL = re.compile(r"(?<=tch)es\b|s\b")
_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_STRAY_BYTES = range(0xDC80, 0xDD00)  # how Python holds a path or an argument that is not UTF-8
_ESCAPES = {code: chr(code).encode("unicode_escape").decode() for code in (*_CONTROLS, *_STRAY_BYTES)}
_SHELL_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\", "'": r"\047", "!": r"\041"}


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal shows and doesn't obey them."""
    return text.translate(_ESCAPES)


def shell_word(text: str) -> str:
    r"""The text as one word of a command that we print. It runs as printed, and has nothing that a terminal obeys.

    A character that can't be shown is spelled out within `$'...'`, which the shell turns back into that character.

    >>> print(shell_word("Earl Grey"), shell_word("gift\nwrap"))
    'Earl Grey' $'gift\nwrap'
    """
    if text.isprintable():
        return shlex.quote(text)
    return f"$'{''.join(map(_in_dollar_quotes, text))}'"


def _in_dollar_quotes(character: str) -> str:
    if character in _SHELL_ESCAPES:
        return _SHELL_ESCAPES[character]
    return character if character.isprintable() else "".join(f"\\{byte:03o}" for byte in os.fsencode(character))


def shell_line(words: Iterable[object]) -> str:
    return " ".join(shell_word(str(word)) for word in words)


def shortened(text: str, width: int) -> str:
    """The printable text on one line, with an ellipsis in the place of what is past the width."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def counted(count: int, plural: str) -> str:
    """`1 pattern`, or `2,000 patterns`."""
    return f"{count:,} {_FIRST_PLURAL.sub('', plural, count=1) if count == 1 else plural}"


def listed(texts: Sequence[str], most: int = 6) -> str:
    """`a, b and c`, with a count in the place of the last ones if there are more than `most`."""
    *others, last = abridged(texts, most)
    return f"{', '.join(others)} and {last}" if others else last


def abridged(texts: Sequence[str], most: int) -> list[str]:
    """The texts, with a count in the place of the last ones if there are more than `most`."""
    return list(texts) if len(texts) <= most else [*texts[: most - 1], f"{len(texts) - most + 1:,} more"]
