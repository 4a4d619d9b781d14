import gzip
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fairtrial_formats.document import digest_of
from fairtrial_project.problems import Problem
from fairtrial_project.remote import archives
from fairtrial_project.remote.downloads import check_url, download
from tests.project.sample import AGENT, APPS, ENVIRONMENT, HARNESS

pytestmark = pytest.mark.guarantee("sources-are-pinned")

FILES = {"environment.yaml": APPS, "app.py": "# remote"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.seen.append((self.path, self.headers.get("Authorization")))
        status, headers, body = server.routes.get(path, (404, {}, b""))
        if path.startswith("/v2/") and self.headers.get("Authorization") != "Bearer anonymous":
            challenge = f'Bearer realm="{server.url}/token",service="test"'
            status, headers, body = 401, {"WWW-Authenticate": challenge}, b""
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/fairtrial/sources"


@pytest.fixture
def server(cache):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.seen = f"http://127.0.0.1:{server.server_port}", []
        server.routes = {"/token": (200, {}, b'{"token": "anonymous"}')}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def tar_of(files, *special):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
        for kind in special:
            entry = tarfile.TarInfo("odd")
            entry.type, entry.linkname = kind, "app.py"
            tar.addfile(entry)
    return packed.getvalue()


def zip_of(files, link=False):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
        if link:
            entry = zipfile.ZipInfo("odd")
            entry.external_attr = 0o120777 << 16
            archive.writestr(entry, "app.py")
    return packed.getvalue()


def from_archive(sample, server, archive, manifest=ENVIRONMENT, **more):
    server.routes["/archive"] = (200, {}, archive)
    source = {"url": f"{server.url}/archive", "digest": digest_of(archive), **more}
    return sample.write({manifest: json.dumps({"source": source})})


def from_registry(sample, server, *layers, titles=()):
    listed = [{"digest": digest_of(layer)} for layer in layers]
    for layer, title in zip(listed, titles, strict=False):
        layer["annotations"] = {"org.opencontainers.image.title": title}
    manifest = json.dumps({"schemaVersion": 2, "layers": listed}).encode()
    server.routes[f"/v2/team/env/manifests/{digest_of(manifest)}"] = (200, {}, manifest)
    for layer in layers:
        stored = f"/storage/{digest_of(layer)}"
        server.routes[f"/v2/team/env/blobs/{digest_of(layer)}"] = (307, {"Location": stored}, b"")
        server.routes[stored] = (200, {}, layer)
    reference = f"127.0.0.1:{server.server_port}/team/env@{digest_of(manifest)}"
    return sample.write({ENVIRONMENT: f"source: {{oci: '{reference}'}}"})


def app_files(sample):
    resolved = sample.resolve()
    files = resolved.packages[resolved.plan.environment.apps[0].sandbox.package]
    return {name.removeprefix("main/"): file.source.read_text() for name, file in files.items()}


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_an_archive_is_fetched_once_and_gives_the_plan_of_its_files(sample, server, pack):
    local = sample.write({f"environments/counter/{name}": FILES[name] for name in FILES}).plan()
    from_archive(sample, server, pack(FILES))
    assert sample.plan() == sample.plan() == local
    assert len(server.seen) == 1


def test_a_harness_lies_in_a_subfolder_and_includes_only_from_its_archive(sample, server):
    def harness(include):
        manifest = f"command: [run]\ninclude: [{include}]"
        archive = tar_of({"repo-1.0/h/harness.yaml": manifest, "repo-1.0/lib/a.py": ""})
        return from_archive(sample, server, archive, HARNESS, path="h")

    sample.write({AGENT: "harness: loop"})
    resolved = harness("../lib").resolve()
    assert "include/lib/a.py" in resolved.packages[resolved.plan.agents[0].harness.sandbox.package]
    assert "outside the repository" in harness("../../../blobs").error()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("url: 'URL/archive'", "needs a `digest`"),
        ("url: 'URL/archive', digest: 'md5:00'", "64 lower-case hex"),
        ("oci: 'HOST/team/env:latest'", "carries its own digest"),
        ("url: 'http://me:key@HOST/archive', digest: PIN", "holds credentials"),
        ("url: 'file:///archive', digest: PIN", "is not https"),
        ("url: 'URL/archive', digest: PIN, path: ../x", "plain relative path"),
    ],
)
def test_an_unpinned_or_unsafe_source_is_refused_before_any_request(sample, server, source, cause):
    source = source.replace("URL", server.url).replace("HOST", server.url.removeprefix("http://"))
    sample.write({ENVIRONMENT: f"source: {{{source.replace('PIN', digest_of(b''))}}}"})
    assert cause in sample.error()
    assert server.seen == []


def test_plain_http_is_for_loopback_and_no_other_server_may_point_there():
    check_url("http://localhost:1/a")
    with pytest.raises(Problem, match="is not https"):
        check_url("http://example.invalid/a")
    with pytest.raises(Problem, match="points back at this machine"):
        check_url("http://localhost:1/a", sent_by="https://example.invalid/a")


def test_a_redirect_is_checked_like_the_first_url(sample, server):
    from_archive(sample, server, tar_of(FILES))
    server.routes["/archive"] = (302, {"Location": server.url.replace("http", "ftp")}, b"")
    assert "is not https" in sample.error()


def test_a_download_that_changed_or_vanished_is_refused_and_not_kept(sample, server, cache):
    from_archive(sample, server, tar_of(FILES))
    server.routes["/archive"] = (200, {}, tar_of(FILES | {"app.py": "# swapped"}))
    assert f"{ENVIRONMENT}:1: source: The download has the digest" in sample.error()
    del server.routes["/archive"]
    assert "answered 404" in sample.error()
    assert list(cache.iterdir()) == []


def test_a_download_stops_at_its_limit(server):
    server.routes["/big"] = (200, {}, bytes((1 << 20) + 1))
    with pytest.raises(Problem, match="limit of 1 MB"):
        download(f"{server.url}/big", {}, max_mb=1)


@pytest.mark.parametrize(
    "tamper",
    [
        lambda tree: (tree / "app.py").write_text("# edited"),
        lambda tree: (tree / "app.py").unlink(),
        lambda tree: (tree / "app.py").chmod(0o755),
        lambda tree: (tree / "extra.py").touch(),
        lambda tree: (tree / "link").symlink_to("."),
        lambda tree: next(tree.parent.glob("blobs/*")).write_bytes(tar_of({})),
    ],
)
def test_a_changed_cache_is_detected(sample, server, cache, tamper):
    from_archive(sample, server, tar_of(FILES)).plan()
    tamper(next(cache.glob("archive-*")))
    assert "cached copy has changed" in sample.error()


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (tar_of(FILES | {"../escaped": ""}), "not a plain relative path"),
        (tar_of(FILES | {"/escaped": ""}), "not a plain relative path"),
        (zip_of(FILES | {"a/../../escaped": ""}), "not a plain relative path"),
        (tar_of(FILES, tarfile.SYMTYPE), "link or a special file"),
        (tar_of(FILES, tarfile.LNKTYPE), "link or a special file"),
        (tar_of(FILES, tarfile.FIFOTYPE), "link or a special file"),
        (zip_of(FILES, link=True), "link or a special file"),
        (tar_of(FILES | {"big": "0" * (2 << 20)}), "more than 1 MB"),
        (zip_of(FILES | {"big": "0" * (2 << 20)}), "more than 1 MB"),
        (gzip.compress(bytes(2 << 20)), "more than 1 MB"),
        (tar_of(FILES | {"app.py/a": ""}), "cannot be unpacked"),
        (tar_of(FILES)[:-30], "not a readable"),
        (b"<html>", "not a readable"),
        (tar_of({"a/environment.yaml": "", "b/x": ""}), "Set `path` to one of: a"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsafe_archive_leaves_nothing_unpacked(
    sample, server, cache, monkeypatch, archive, cause
):
    monkeypatch.setattr(archives, "MAX_UNPACKED_MB", 1)
    assert cause in from_archive(sample, server, archive).error()
    assert list(cache.iterdir()) == [cache / "blobs"]


def test_oci_layers_are_laid_over_each_other_and_then_used_offline(sample, server):
    lower = tar_of(FILES | {"gone": "", "dir/old": "", "kept/a": "", "was-file": ""})
    upper = {"app.py": "# upper", "dir/new": "", "was-file/a": ""}
    from_registry(sample, server, lower, tar_of(upper | {".wh.gone": "", "dir/.wh..wh..opq": ""}))
    assert app_files(sample) == FILES | upper | {"kept/a": ""}
    server.routes.clear()
    assert app_files(sample)["app.py"] == "# upper"


def test_the_anonymous_token_is_for_one_repository_and_follows_no_redirect(sample, server):
    from_registry(sample, server, tar_of(FILES)).plan()
    assert ("/token?service=test&scope=repository%3Ateam%2Fenv%3Apull", None) in server.seen
    assert [token for path, token in server.seen if path.startswith("/storage")] == [None]


def test_a_layer_may_be_one_titled_file(sample, server):
    from_registry(sample, server, *(text.encode() for text in FILES.values()), titles=FILES)
    assert app_files(sample) == FILES
    assert "plain relative" in from_registry(sample, server, b"x", titles=["../x"]).error()


@pytest.mark.parametrize("part", ["/storage/", "/manifests/"])
def test_a_swapped_layer_or_manifest_is_refused(sample, server, part):
    from_registry(sample, server, tar_of(FILES))
    (path,) = (path for path in server.routes if part in path)
    server.routes[path] = (200, {}, server.routes[path][2] + b" ")
    assert "The download has the digest" in sample.error()
