"""What a manifest says of an MCP or an OpenAPI App."""

import re
from itertools import pairwise
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from fairtrial_formats.connectors import PLACEHOLDER
from fairtrial_formats.document import Json
from fairtrial_project.fields import (
    Entry,
    Items,
    Label,
    Manifest,
    OneOrMany,
    PlainPath,
    Setting,
    Variable,
    require_one_of,
    text_stands_for,
)

_HEADER = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_SENSITIVE = re.compile(
    r"(authorization|cookie|token|secret|password|(api|access|private|secret|subscription)[-_]?key"
    r"|^key|^x-auth)$",
    re.I,
)
_SIGN_IN = re.compile(r"\bBearer [\w.~+/-]{8}|://[^\s/:@]*:[^\s/@]+@")
_SHORTEST_KEY = 8


def host_of(url: str) -> str:
    """`HOST:PORT`. The URL is not repeated in a refusal, since it may hold a key."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        port = None
    host = port and parts.scheme in ("http", "https") and parts.hostname
    if not host or not re.fullmatch(r"[\w.:-]+", host, re.ASCII) or re.search(r"[\s{}\\]", url):
        raise ValueError("Expected a URL such as https://api.example.com/v1.")
    if "@" in parts.netloc or re.search("[?#]", url):
        raise ValueError("A URL holds no sign-in, query or fragment. Use `headers` or `query`.")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _url(url: str) -> str:
    host_of(url)
    return url


def _refuse_key(subject: str, value: str, *, is_sensitive: bool) -> None:
    if (is_sensitive or _SIGN_IN.search(value)) and not PLACEHOLDER.search(value):
        raise ValueError(
            f"{subject} would put a key in the project. Write ${{NAME}} where its value goes (at a "
            "shell, in single quotes), and list NAME under the App's `secrets` or `credentials`."
        )


def _holds_no_key(settings: dict[str, str]) -> dict[str, str]:
    for name, value in settings.items():
        _refuse_key(name, value, is_sensitive=bool(_SENSITIVE.search(name)))
    return settings


def _passes_no_key(command: tuple[str, ...]) -> tuple[str, ...]:
    for before, word in pairwise(command):
        is_joined = re.match(r"[\w-]+=", word)
        option, value = word.split("=", 1) if is_joined else (before, word)
        is_named = (is_joined or option.startswith("-")) and _SENSITIVE.search(option.lstrip("-"))
        could_be_one = len(value) >= _SHORTEST_KEY and not value.startswith(("-", "/", "./"))
        _refuse_key(
            option if is_named else "An argument",
            value,
            is_sensitive=bool(is_named and could_be_one),
        )
    return command


def _header_names(headers: dict[str, str]) -> dict[str, str]:
    if not all(map(_HEADER.fullmatch, headers)):
        raise ValueError("A header's name has only letters, digits, - and _.")
    return headers


Url = Annotated[str, AfterValidator(_url)]
Settings = Annotated[dict[str, Setting], AfterValidator(_holds_no_key)]


class ToolRules(Manifest):
    """Names of tools, with * and ? as wildcards."""

    allow: OneOrMany | None = None
    deny: OneOrMany = ()
    read_only: OneOrMany = ()
    hidden: OneOrMany = ()


class Hook(Manifest):
    """A function of yours, or a call of one of the App's tools."""

    python: Entry | None = None
    action: str | None = None
    arguments: dict[str, Json] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if (self.python is None) == (self.action is None) or (self.python and self.arguments):
            raise ValueError("Give FILE.py:FUNCTION, or an `action` with its `arguments`.")
        return self


_WrittenHook = Annotated[Hook, text_stands_for("python", Hook)]


class Connector(Manifest):
    headers: Annotated[Settings, AfterValidator(_header_names)] = Field(default_factory=dict)
    query: Settings = Field(default_factory=dict)
    tools: ToolRules = Field(default_factory=ToolRules.model_construct)
    reset: _WrittenHook | None = None
    snapshot: _WrittenHook | None = None
    max_seconds: Annotated[float, Field(gt=0, le=86_400)] = 60


class Mcp(Connector):
    """An MCP server: a command that speaks on its standard streams, or a URL."""

    command: Annotated[Items[Label], Field(min_length=1), AfterValidator(_passes_no_key)] | None = (
        None
    )
    variables: Annotated[dict[Variable, Setting], AfterValidator(_holds_no_key)] = Field(
        default_factory=dict
    )
    files: PlainPath | None = None
    url: Url | None = None
    start_seconds: Annotated[float, Field(gt=0, le=240)] = 120

    @model_validator(mode="after")
    def _is_reached_one_way(self) -> Self:
        require_one_of(self, "command", "url")
        for key in ("variables", "files") if self.url else ("headers", "query"):
            if getattr(self, key):
                raise ValueError(f"`{key}` goes with a `{'command' if self.url else 'url'}`.")
        return self


class OpenApi(Connector):
    """An HTTP service that an OpenAPI 3.0 or 3.1 document describes."""

    spec: str
    base_url: Url | None = None
