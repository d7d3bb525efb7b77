"""Telling URLs from paths, and keeping their secrets out of sight."""

import re
from urllib.parse import unquote

_URL = re.compile(r"(?P<wrappers>(\w+::)*)(?P<address>[A-Za-z][A-Za-z0-9+.-]+://.*)", re.DOTALL)
_FLAG = re.compile(r"(?:(?!://).)*=")
_SECRET = re.compile(
    r"""
      (?<=://) (?<!http://) (?<!https://) [^/:@?]* : (?!:) .* @  # a key, which can hold a bare slash
    | (?<=://) [^/?]* @                                          # any other user and password
    | \? .*                                                      # the query
    | :: \w+ :// .*                                              # what holds the file, in a chain of URLs
    """,
    re.DOTALL | re.VERBOSE,
)
# In Azure's URLs the user is the container or the account, which is no secret.
_AZURE = re.compile(r"(?P<user>(abfss?|wasbs?|az)://[^/:@?]+)(:(?P<key>[^@?]*))?@(?P<rest>.*)", re.DOTALL)


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def without_secrets(text: str) -> str:
    """A URL without its user, password and query, any of which can be a credential. A path stays.

    >>> without_secrets("s3://key:se/cret@bucket/sales.parquet?region=eu-west-1")
    's3://bucket/sales.parquet'
    """
    if not (url := _URL.fullmatch(text)):
        return text
    if azure := _AZURE.fullmatch(url["address"]):
        return f"{url['wrappers']}{azure['user']}@{_SECRET.sub('', azure['rest'])}"
    return url["wrappers"] + _SECRET.sub("", url["address"])


def argument_without_secrets(word: str) -> str:
    """A word of a command line, where a URL can also follow `--flag=` or `COLUMN=`.

    >>> argument_without_secrets("--products=s3://key:secret@bucket/products.csv")
    '--products=s3://bucket/products.csv'
    """
    flag = match[0] if (match := _FLAG.match(word)) else ""
    return flag + without_secrets(word.removeprefix(flag))


def secrets_of(url: str) -> tuple[str, ...]:
    """The texts that a library's message about this URL must not repeat, longest first."""
    if azure := _AZURE.search(url):
        found = [azure["key"] or "", *_SECRET.findall(azure["rest"])]
    else:
        found = _SECRET.findall(url, url.index("://"))
    found = [secret.strip("?@") for secret in found]
    # Libraries escape a URL in their own ways, so its long values are also looked for one by one.
    found += [value for secret in found for value in re.split("[:&=@]", secret) if len(value) >= 8]
    return tuple(sorted({*found, *map(unquote, found)} - {""}, key=len, reverse=True))
