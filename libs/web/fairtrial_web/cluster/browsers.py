"""How a browser shows who it is, and that a request came from one of the app's own pages."""

import hmac
import re
from urllib.parse import urlencode, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from fairtrial_cluster.accounts.sessions import SESSION_LIFETIME
from fairtrial_cluster.config import Config
from fairtrial_formats.errors import Forbidden, InputError
from fairtrial_web.forgery import is_secret, require_origin

COOKIE = "__Host-session"
_ORIGIN = re.compile(r"https://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_OWN_PATH = re.compile(r"/(?!/)[\w./?=&%+~:@,;*()!$'-]{0,2000}", re.ASCII)


class Site:
    """The one address at which the app answers."""

    def __init__(self, config: Config) -> None:
        self.origin = config.required("web_url").lower().removesuffix("/").removesuffix(":443")
        if not _ORIGIN.fullmatch(self.origin):
            raise InputError("FAIRTRIAL_WEB_URL must be https://HOST or https://HOST:PORT.")
        self._host, self._proxies = urlsplit(self.origin).netloc, config.web_proxies

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("Host", "").lower().removesuffix(":443") != self._host:
            raise web.HTTPMisdirectedRequest(text=f"This app answers only at {self.origin}.")
        require_origin(request, self.origin)
        return await handler(request)

    def address_of(self, request: web.Request) -> str:
        """Each proxy adds whom it heard from. What stands before that, the client wrote."""
        forwarded = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
        hops = [*filter(None, map(str.strip, forwarded)), request.remote or ""]
        return hops[-1 - self._proxies][:64] if self._proxies < len(hops) else hops[-1]


def own_path(path: str) -> str:
    """Where to go after signing in, which is never another site."""
    return path if _OWN_PATH.fullmatch(path) else "/"


def to_sign_in(request: web.Request) -> web.Response:
    back = "" if request.path == "/" else f"?{urlencode({'next': request.rel_url})}"
    return redirect(f"/sign-in{back}")


def redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def with_session(response: web.Response, token: str) -> web.Response:
    """An empty token ends the browser's session."""
    seconds = int(SESSION_LIFETIME.total_seconds()) if token else 0
    response.set_cookie(COOKIE, token, max_age=seconds, secure=True, httponly=True, samesite="Lax")
    return response


def form_token(session: str) -> str:
    """Only the session's own pages know it, and any replica can work it out."""
    return hmac.new(session.encode(errors="replace"), b"form", "sha256").hexdigest()


def check_form_token(session: str, given: str) -> None:
    if not is_secret(given, form_token(session)):
        raise Forbidden("This form is from an earlier sign-in. Load its page again.")
