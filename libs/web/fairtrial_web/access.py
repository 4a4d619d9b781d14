"""Who may use the local app: whoever has its token, from its own pages, on this machine.

The token is the first part of every path. A cookie would also go to every other server on
127.0.0.1, since cookies ignore ports.
"""

import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

from fairtrial_web.forgery import is_secret, require_origin

_TICKET_PATH = "/open/"
# Any port, since a tunnel may change it. A name that an outsider's DNS can answer is refused.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")


class TokenGate:
    def __init__(self) -> None:
        self.base = f"/{secrets.token_urlsafe(24)}/"
        self._ticket: tuple[str, str] | None = None

    def ticket(self, page: str) -> str:
        """A path that leads to `page` once. Other users can read a browser's command line."""
        self._ticket = _TICKET_PATH + secrets.token_urlsafe(24), self.base + page
        return self._ticket[0]

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not _OWN_HOST.fullmatch(host):
            raise web.HTTPForbidden(text="This app answers only at 127.0.0.1 and localhost.")
        require_origin(request, f"http://{host}")
        if self._ticket and is_secret(request.path, self._ticket[0]):
            target, self._ticket = self._ticket[1], None
            raise web.HTTPSeeOther(target)
        if is_secret(request.path + "/", self.base):
            raise web.HTTPSeeOther(self.base)
        if not is_secret(request.path[: len(self.base)], self.base):
            raise web.HTTPForbidden(
                text="Open the address that `fairtrial view` printed. It is new at each start."
            )
        return await handler(request)
