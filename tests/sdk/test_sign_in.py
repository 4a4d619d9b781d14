"""Which key goes to which server. No cluster is asked."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from fairtrial._login import log_in
from fairtrial._saved_sign_in import Saved, Server
from fairtrial._sign_in import given_sign_in
from fairtrial_cluster.issuing import ensure_keys
from fairtrial_formats.errors import InputError, Unauthenticated, Unreachable


@pytest.fixture
def place():
    place = Server.named("one.example:8443")
    place.save(Saved(authority=b"its own", key_id="1", key="ft-saved", project="acme/evals"))
    place.make_current()
    return place


def test_a_saved_key_goes_only_to_its_server_under_its_authority(place, tmp_path, monkeypatch):
    ensure_keys(tmp_path, ["one.example"])
    monkeypatch.setenv("FAIRTRIAL_CA", str(tmp_path / "ca.crt"))
    for found in (given_sign_in(), given_sign_in("HTTPS://One.Example:8443/")):
        assert (found.server, found.key, found.authority) == (place.address, "ft-saved", b"its own")
        assert "ft-saved" not in repr(found)
    for other in ("two.example:8443", "one.example"):
        monkeypatch.setenv("FAIRTRIAL_SERVER", other)
        with pytest.raises(Unauthenticated, match="not signed in"):
            given_sign_in()


def test_an_exported_key_goes_only_to_the_exported_server(place, monkeypatch):
    for name, value in {"SERVER": "ci.example", "KEY": "ft-ci", "PROJECT": "ci/evals"}.items():
        monkeypatch.setenv(f"FAIRTRIAL_{name}", value)
    assert given_sign_in("CI.example:443").key == "ft-ci"
    found = given_sign_in(place.address)
    assert (found.key, found.project) == ("ft-saved", "acme/evals")
    with pytest.raises(Unauthenticated, match="not signed in to two"):
        given_sign_in("two.example")


def test_a_given_key_takes_nothing_from_the_saved_sign_in(place):
    with pytest.raises(InputError, match="FAIRTRIAL_SERVER"):
        given_sign_in(key="ft-given")
    found = given_sign_in(place.address, "ft-given")
    assert (found.key, found.project, found.authority) == ("ft-given", "", None)


@pytest.mark.parametrize(
    "server", ["http://a:80", "unix:/a", "unix:80", "../a", "a/b", "a:0", "a:70000", "u@a", "a b"]
)
def test_what_is_no_tls_server_is_refused(server):
    with pytest.raises(InputError, match="not a server"):
        given_sign_in(server, "ft-given")


@pytest.mark.parametrize(
    "given", [{"key": "a\nb"}, {"project": "é/x"}, {"root": "x"}, {"ca": "none"}, {"ca": __file__}]
)
def test_a_bad_setting_is_refused_before_any_call(given):
    with pytest.raises(InputError):
        given_sign_in(**{"server": "[::1]:8443", "key": "ft-given"} | given)


def test_an_authority_that_cannot_be_read_is_not_called_malformed(tmp_path):
    with pytest.raises(InputError, match="Is a directory"):
        given_sign_in("one.example", "ft-given", ca=tmp_path)


def test_a_server_with_no_tls_or_the_wrong_certificate_is_explained(tmp_path):
    ensure_keys(tmp_path, ["one.example"])
    ca, key, certificate = ((tmp_path / n).read_bytes() for n in ("ca.crt", "tls.key", "tls.crt"))
    server = grpc.server(ThreadPoolExecutor(1))
    plain = server.add_insecure_port("127.0.0.1:0")
    tls = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)]))
    server.start()
    try:
        for port, authority, words in (
            (plain, None, "does not speak TLS. Give"),
            (tls, None, "auth login --ca"),
            (tls, ca, "for another name"),
        ):
            with pytest.raises(Unreachable, match=words) as refusal:
                log_in(Server.named(f"127.0.0.1:{port}"), authority, print)
            assert "ipv4:" not in str(refusal.value)
    finally:
        server.stop(None)


def test_a_damaged_sign_in_is_none(place):
    place.file.write_bytes(b"\xff{")
    with pytest.raises(Unauthenticated, match="auth login one"):
        given_sign_in()


def test_a_keyring_that_drops_keys_is_not_relied_on(place, monkeypatch):
    import keyring.backends.null

    assert not place.keep_in_keyring("1", "ft-saved")
    monkeypatch.setattr(keyring.core, "_keyring_backend", keyring.backends.null.Keyring())
    assert not place.keep_in_keyring("1", "ft-saved")
