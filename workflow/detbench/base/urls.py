"""URLs that hold a key, in their query or before an `@`. Only the download itself sees that part."""

import os
import re
import shlex
import sys
from typing import Any

from detbench.base.digests import value_sha256
from detbench.base.errors import UserError

VARIABLE = re.compile(r"\$\{(\w+)\}")
LENT = "DETBENCH_URL_"
# A password may hold an unescaped `/`, `?` or `#`. It is then told from a port by not being a number.
_CREDENTIALS = re.compile(r"(?<=:/)(/?)(?:[^/?#\s]*|[^/?#:\[\s]*:(?!(?:\d*|\$\{\w+\})[/?#])\S*)@")
_URL_IN_TEXT = re.compile(r"\w+://?[^\s`\"]+")


def is_http(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def is_bucket(source: str) -> bool:
    return source.lower().startswith(("s3://", "gs://"))


def is_url(source: str) -> bool:
    return is_http(source) or is_bucket(source)


def without_secrets(url: str) -> str:
    return re.sub(r"\?[^#]*", "", _CREDENTIALS.sub(r"\1", url, count=1), count=1)


def hide_secrets(value: Any) -> Any:
    """A text or JSON value, with every URL in it shown without its secrets."""
    if isinstance(value, dict):
        return {key: hide_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [hide_secrets(item) for item in value]
    if not isinstance(value, str):
        return value
    text = without_secrets(value) if is_url(value) else value  # a whole URL may hold a space
    return _URL_IN_TEXT.sub(lambda url: without_secrets(url[0]), text)


def with_variables(text: str) -> str:
    """`text` with each `${NAME}` taken from the environment."""
    if unset := [name for name in VARIABLE.findall(text) if not os.environ.get(name)]:
        raise UserError(f"the environment variable {unset[0]} is not set. Set it, as in `export {unset[0]}=...`.")
    return VARIABLE.sub(lambda variable: os.environ[variable[1]], text)


def full_url(url: str) -> str:
    """The address to ask for, of a URL as a user wrote it or as `lend` returned it."""
    return os.environ.get(LENT + url.partition("?")[2]) or with_variables(url)


def download_key(url: str, sha256: str | None) -> str:
    """Names the content. Without a hash, the query may be all that tells two files apart."""
    return value_sha256([without_secrets(url) if sha256 else full_url(url), sha256])[:16]


def lend(url: str, sha256: str | None) -> str:
    """A stand-in that is safe on a command line. Steps on this machine find the real URL in their environment."""
    if url == without_secrets(url) == with_variables(url):
        return url
    key = download_key(url, sha256)
    os.environ[LENT + key] = with_variables(url)
    return f"{without_secrets(url)}?{key}"


def as_typed(program: str, folder: str) -> str:
    """This process's command, so that it works when it is pasted in any other folder."""
    return f"cd {shlex.quote(folder)} && {shlex.join([program, *hide_secrets(sys.argv[1:])])}"
