"""Tells a request of the app's own pages from one that another site made a browser send."""

import secrets

from aiohttp import web


def require_origin(request: web.Request, own: str) -> None:
    origin, only_reads = request.headers.get("Origin"), request.method in ("GET", "HEAD")
    if origin != own and not (origin is None and only_reads):
        raise web.HTTPForbidden(text="This app answers only its own pages.")


def is_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
