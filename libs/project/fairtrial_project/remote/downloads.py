"""Downloads over https, or plain http within this machine, into a cache of checked blobs."""

import ipaddress
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from fairtrial_formats.document import digest_of
from fairtrial_project.problems import Problem, quoted
from fairtrial_trust.home import write_private

MAX_DOWNLOAD_MB = 256
_SILENCE_SECONDS = 30
_TOTAL_SECONDS = 900


class Unauthorized(Problem):
    def __init__(self, message: str, challenge: str) -> None:
        super().__init__(message)
        self.challenge = challenge


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_url(url: str, *, sent_by: str | None = None) -> None:
    """`sent_by` is the URL of a server that named this one, in a redirect or a challenge."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Problem("This is not a URL.") from None
    if "@" in parts.netloc:
        raise Problem("The URL holds credentials. A source must be readable without them.")
    if sent_by and is_loopback(url) and not is_loopback(sent_by):
        raise Problem(f"{_shown(sent_by)} points back at this machine, and is not followed.")
    if not parts.hostname or not (
        parts.scheme == "https" or (parts.scheme == "http" and is_loopback(url))
    ):
        raise Problem(f"{_shown(url)} is not https. Plain http serves only on loopback.")


class _CheckedRedirects(HTTPRedirectHandler):
    def redirect_request(
        self, req: Request, fp: Any, code: int, msg: str, headers: Any, newurl: str
    ) -> Request | None:
        # Closed here, since the caller would read the redirect's body whatever its size.
        fp.close()
        check_url(newurl, sent_by=req.full_url)
        return super().redirect_request(req, fp, code, msg, headers, newurl)


def download(url: str, headers: Mapping[str, str], max_mb: int = MAX_DOWNLOAD_MB) -> bytes:
    check_url(url)
    opener = build_opener(_CheckedRedirects, ProxyHandler({} if is_loopback(url) else None))
    try:
        request = Request(url, headers={"User-Agent": "fairtrial"})
        for name, value in headers.items():
            # A registry redirects to a storage host, which must not get its token.
            request.add_unredirected_header(name, value)
        with opener.open(request, timeout=_SILENCE_SECONDS) as response:
            return _body(response, url, max_mb)
    except HTTPError as error:
        with error:
            message = f"{_shown(url)} answered {error.code}. Check that it exists and is public."
            if error.code == 401:
                raise Unauthorized(message, error.headers.get("WWW-Authenticate", "")) from None
            raise Problem(message) from None
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise Problem(f"{_shown(url)} could not be downloaded: {cause}.") from None


def _body(response: Any, url: str, max_mb: int) -> bytes:
    body, deadline = bytearray(), time.monotonic() + _TOTAL_SECONDS
    while chunk := response.read1(1 << 20):
        body += chunk
        if len(body) > max_mb << 20:
            raise Problem(f"{_shown(url)} is larger than the limit of {max_mb} MB.")
        if time.monotonic() > deadline:
            raise Problem(f"{_shown(url)} took more than {_TOTAL_SECONDS} s to download.")
    return bytes(body)


def _shown(url: str) -> str:
    # A query may be a signature that grants access.
    return quoted(url.partition("?")[0])


@dataclass(frozen=True)
class Blobs:
    folder: Path

    def get(self, digest: str, fetch: Callable[[], bytes]) -> bytes:
        """The content with this digest. It is checked on every use, cached or not."""
        path = self.folder / digest.removeprefix("sha256:")
        if path.is_file():
            if digest_of(content := path.read_bytes()) != digest:
                raise changed(path)
            return content
        if (found := digest_of(content := fetch())) != digest:
            raise Problem(
                f"The download has the digest {found}, not {digest}. "
                "It has changed, or the digest is wrong; nothing was unpacked."
            )
        write_private(path, content, replace=True)
        return content


def changed(path: Path) -> Problem:
    return Problem(f"The cached copy has changed since it was fetched. Delete {path}, and retry.")
