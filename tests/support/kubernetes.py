"""A real one-node Kubernetes of the tests' own, in private namespaces. No image can be pulled.

`python -m tests.support.kubernetes` keeps one up until it is ended, and prints its folder. With
that in FAIRTRIAL_TEST_CLUSTER, tests use it instead of starting another.
"""

import hashlib
import json
import os
import platform
import shutil
import signal
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.peers import CHECKOUT, MissingTool, conda_program
from tests.support.engine import root_archives

BUSYBOX, WITH_PYTHON = "localhost/busybox:1", "localhost/python:1"
NODE_ADDRESS = "10.200.0.1"
_NODE = CHECKOUT / "tests" / "cluster" / "node"
_FROM_DEBIAN = {
    "containerd": "containerd",
    "/usr/lib/cni/bridge": "containernetworking-plugins",
    "iptables": "iptables",
    "ip": "iproute2",
    "busybox": "busybox-static",
    "tini": "tini",
    "openssl": "openssl",
}
_FROM_CONDA = [f"kubernetes-{part}=1.34" for part in ("server", "node", "client")]
_FROM_CONDA += ["kubernetes-helm", "etcd", "coredns"]


class Cluster:
    def __init__(self, state):
        self.state = state
        self.beside = [str(_NODE / "kx"), str(state)]
        """Put before a command, this runs it in the node's network, as the cluster's admin."""
        self.kubelet_folder = state / "varlib" / "kubelet"

    def kx(self, *command, check=True, **options):
        """Run a command beside the cluster, such as `kubectl`, `helm` or `iptables`."""
        words = [*self.beside, *map(str, command)]
        done = subprocess.run(words, capture_output=True, text=True, **options)
        assert not (check and done.returncode), f"{command}: {done.stdout}{done.stderr}"
        return done

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kx("kubectl", "apply", "--filename=-", input=json.dumps(listed))

    def get(self, *what):
        return json.loads(self.kx("kubectl", "get", *what, "--output=json").stdout)

    def import_saved(self, archive):
        """Import the images of a tarball that `docker save` wrote."""
        socket = self.state / "containerd.sock"
        self.kx("ctr", "--address", socket, "--namespace=k8s.io", "images", "import", archive)

    def import_image(self, name, *layers, **config):
        """Each layer is a folder or a plain tar. `config` has OCI's fields: Cmd, Env, User."""
        path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        with tempfile.TemporaryDirectory(dir=self.state) as folder:
            saved = Path(folder, "image.tar")
            with tarfile.open(saved, "w") as archive:
                digests = [_add_layer(archive, layer, Path(folder)) for layer in layers]
                described = {
                    "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
                    "os": "linux",
                    "config": {"Env": [path], "Cmd": ["/bin/sh"], **config},
                    "rootfs": {"type": "layers", "diff_ids": [f"sha256:{d}" for d in digests]},
                }
                manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": digests}]
                for file, content in (("config.json", described), ("manifest.json", manifest)):
                    Path(folder, file).write_text(json.dumps(content))
                    archive.add(Path(folder, file), file)
            self.import_saved(saved)

    def import_python(self, name=WITH_PYTHON, *layers, **config):
        """Debian with its own, older Python, with these layers on top."""
        self.import_image(name, root_archives() / "old.tar", *layers, **config)


def _add_layer(archive, layer, scratch):
    if layer.is_dir():
        subprocess.run(["tar", "-cf", scratch / "layer.tar", "-C", layer, "."], check=True)
        layer = scratch / "layer.tar"
    with layer.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    archive.add(layer, digest)
    return digest


def cluster_tools():
    return conda_program("kubectl", *_FROM_CONDA).parents[1]


@contextmanager
def running_cluster():
    """Raises `MissingTool`."""
    if lent := os.environ.get("FAIRTRIAL_TEST_CLUSTER"):
        yield Cluster(Path(lent))
        return
    if os.geteuid() or not all(map(shutil.which, _FROM_DEBIAN)):
        raise MissingTool(f"run as root, with Debian's {', '.join(_FROM_DEBIAN.values())}")
    if not Path("/sys/fs/cgroup/unified").is_dir():
        raise MissingTool("the test cluster needs cgroups v1, with v2 at /sys/fs/cgroup/unified")
    tools = cluster_tools()
    state = Path(tempfile.mkdtemp(prefix="fairtrial-cluster-"))
    (state / "tools").symlink_to(tools)
    # However this process ends, the pipe closes, and the script then clears everything away.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        [_NODE / "run.sh", state], **pipes, text=True, cwd="/", start_new_session=True
    ) as node:
        said = []
        while (line := node.stdout.readline()) != "ready\n":
            assert line, f"the cluster did not start:\n{''.join(said)}"
            said.append(line)
        cluster = Cluster(state)
        _import_busybox(cluster)
        yield cluster


def _import_busybox(cluster):
    root = cluster.state / "busybox"
    (root / "tmp").mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "bin").mkdir()
    shutil.copy(shutil.which("busybox"), root / "bin")
    for applet in set(cluster.kx("busybox", "--list").stdout.split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    cluster.import_image("localhost/pause:1", root, Cmd=["/bin/sleep", "2147483647"])
    cluster.import_image(BUSYBOX, root)


if __name__ == "__main__":
    with running_cluster() as kept:
        print(kept.state, flush=True)
        signal.pause()
