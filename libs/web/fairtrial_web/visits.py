"""One request, as pages see it: what was asked for, and links that keep the rest of the URL."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from aiohttp import web

from fairtrial_formats.errors import InputError
from fairtrial_web.library import Library
from fairtrial_web.rendering import render

Fields = Mapping[str, str]


def whole_number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise InputError(f"`{name}` must be a whole number.")
    return int(text)


def _with_query(path: str, query: Mapping[str, object]) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


@dataclass(frozen=True)
class Request:
    base: str
    """Where the paths that `url` makes start."""
    path: str
    parts: Fields
    query: Fields
    form: Fields
    frame: object
    """On a cluster, what surrounds every page: who is signed in, and where they are."""

    def number(self, name: str) -> int | None:
        return whole_number(name, self.query[name]) if name in self.query else None

    def url(self, *parts: str, **query: object) -> str:
        return _with_query(self.base + "/".join(quote(part, safe="") for part in parts), query)

    def changed(self, **changes: object) -> str:
        """This URL from its first page on, with some of its query changed or, by None, removed."""
        return _with_query(self.path, {**self.query, "page": None, **changes})

    def render(self, template: str, /, status: int = 200, **values: Any) -> web.Response:
        body = render(template, visit=self, **values)
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


@dataclass(frozen=True)
class Visit(Request):
    """To a page of one project's Jobs."""

    library: Library

    @property
    def ids(self) -> tuple[str, str]:
        """Of the Job and the Trial that the path names."""
        return self.parts["job"], self.parts["trial"]

    def trial_url(self, job: str, trial: str, /, *parts: str, **query: object) -> str:
        return self.url("jobs", job, "trials", trial, *parts, **query)


async def asked_in(request: web.Request) -> tuple[str, Fields, Fields, Fields]:
    """Its path, the parts of that, its query and its form."""
    try:
        form = {k: v for k, v in (await request.post()).items() if isinstance(v, str)}
    except ValueError, LookupError:
        raise web.HTTPBadRequest(text="The form cannot be read.") from None
    query = {name: value for name, value in request.query.items() if value}
    return request.rel_url.raw_path, request.match_info, query, form
