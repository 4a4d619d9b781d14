"""Which cluster to speak to, and with what key: from variables, or from `auth login`."""

import os
import re
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairtrial._line import Line
from fairtrial._saved_sign_in import Server, chosen_server
from fairtrial_formats.errors import InputError, Unauthenticated
from fairtrial_trust.home import settings_folder, trusted_root
from fairtrial_trust.keys import decode, encode, key_id
from fairtrial_wire.v1.account_pb2 import DescribeKeyRequest, DescribeKeyResponse
from fairtrial_wire.v1.account_pb2_grpc import AccountServiceStub

_HEADER_VALUE = re.compile(r"[!-~]{0,200}")


@dataclass(frozen=True)
class SignIn:
    server: str
    """`HOST:PORT`."""
    authority: bytes | None
    root: str
    """The cluster's root key, in base64."""
    key: str = field(repr=False)
    project: str
    """`ACCOUNT/PROJECT`; empty until one is chosen."""

    def line(self) -> Line:
        return Line(self.server, self.key, self.project, self.authority)

    def describe(self) -> DescribeKeyResponse:
        """What the cluster knows of the key. Refuses a cluster whose root is another."""
        with closing(self.line()) as line:
            stub = line.stub(AccountServiceStub)
            found: DescribeKeyResponse = line.ask(lambda: stub.DescribeKey(DescribeKeyRequest()))
        if self.root not in ("", found.root):
            before, after = key_id(decode(self.root)), key_id(decode(found.root))
            raise InputError(
                f"The root key of {self.server} has changed from {before} to {after}. If "
                f"its operator confirms that, run `fairtrial auth login {self.server}` again, or "
                "update FAIRTRIAL_ROOT."
            )
        return found


def read_authority(path: str | Path) -> bytes:
    import ssl

    shown = repr(str(path)[:200])
    try:
        pem = Path(path).expanduser().read_text("utf-8-sig")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError, TypeError):
        raise InputError(f"{shown} is no PEM certificate. Give the cluster's ca.crt.") from None
    except OSError as error:
        raise InputError(f"Cannot read the certificate {shown}: {error.strerror}.") from None
    return pem.encode()


def given_sign_in(
    server: str | None = None,
    key: str | None = None,
    *,
    ca: str | Path | None = None,
    root: str | None = None,
    project: str | None = None,
) -> SignIn:
    """Each argument stands for its `FAIRTRIAL_` variable. The cluster is not asked.

    The variables describe the server of `FAIRTRIAL_SERVER`, so none counts for another.
    """
    named = os.environ.get("FAIRTRIAL_SERVER", "").strip()
    elsewhere = server and named and Server.named(server) != Server.named(named)
    variables = {} if elsewhere else os.environ

    def given(name: str, value: object) -> str:
        return str(value or variables.get(f"FAIRTRIAL_{name}", "")).strip()

    server, key, ca = given("SERVER", server), given("KEY", key), given("CA", ca)
    root, project = given("ROOT", root), given("PROJECT", project)
    if not (_HEADER_VALUE.fullmatch(key) and _HEADER_VALUE.fullmatch(project)):
        raise InputError("A key and a project's name are each one word of ASCII.")
    if key and not server:
        raise InputError("A key was given without its server. Set FAIRTRIAL_SERVER too.")
    place = chosen_server(server)
    if key:
        authority = read_authority(ca) if ca else None
        found = SignIn(place.address, authority, encode(place.pinned_root()), key, "")
    else:
        found = saved_sign_in(place)
    root = encode(trusted_root(settings_folder(), root)) if root else found.root
    return replace(found, root=root, project=project or found.project)


def saved_sign_in(place: Server) -> SignIn:
    """Its key goes to the server that issued it, under the authority that was trusted then."""
    if not (saved := place.saved()) or not (key := place.key_of(saved)):
        raise Unauthenticated(
            f"You are not signed in to {place.address}. Run `fairtrial auth login "
            f"{place.address}`, or set FAIRTRIAL_KEY and FAIRTRIAL_SERVER for it."
        )
    return SignIn(place.address, saved.authority, encode(place.pinned_root()), key, saved.project)


def confirmed(sign_in: SignIn) -> SignIn:
    """With what only the cluster can tell: a project key's project, and a root not yet pinned."""
    found = sign_in.describe()
    return replace(sign_in, root=found.root, project=sign_in.project or found.project)


def current_sign_in() -> SignIn:
    return confirmed(given_sign_in())
