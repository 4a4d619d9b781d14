"""Public MCP servers, installed as a user would install them."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.apps.rig import World, seen
from tests.support.needs import lacking
from tests.support.projects import act

pytestmark = pytest.mark.slow
EVERYTHING = "@modelcontextprotocol/server-everything@2026.8.31"
MOVES = [act("get-sum", a=2, b=3), act("get-tiny-image"), act("get-sum", a="two")]
WEATHER = (
    "'humidity' in episode.apps['all'].query('get-structured-content', {'location': 'Chicago'})"
)
GIT_HOOKS = """
    import subprocess
    from pathlib import Path

    def git(*words):
        return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout

    def reset(app):
        git("init")
        git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "--allow-empty", "-m.")
        for name, text in app.state["files"].items():
            Path(name).write_text(text)

    def snapshot(app):
        return git("ls-files").split()
"""


@pytest.fixture
def needs_npm():
    if not shutil.which("npm"):
        lacking("install Node.js and npm")


def cached(world):
    if cache := os.environ.get("FAIRTRIAL_TEST_CACHE"):
        world.env["XDG_CACHE_HOME"] = str(Path(cache, "mcp-servers"))
    return world


def test_the_git_server_commits_and_a_verifier_reads_its_log(tmp_path):
    git = {
        "command": ["mcp-server-git"],
        "reset": "hooks.py:reset",
        "snapshot": "hooks.py:snapshot",
    }
    check = (
        "'Add a' in episode.apps['git'].query('git_log', {'repo_path': '.'}) "
        "and episode.apps['git'].final == episode.apps['git'].reference_final == ['a.txt']"
    )
    # Later releases of GitPython need a newer git than Debian 12 has.
    requirements = ["mcp-server-git", "gitpython<3.2"]
    world = World(tmp_path / "project", check, git={"mcp": git, "requirements": requirements})
    cached(world).write({"environments/world/hooks.py": GIT_HOOKS})
    commit = [
        act("git_add", repo_path=".", files=["a.txt"]),
        act("git_commit", repo_path=".", message="Add a"),
    ]
    finished = world.play(fields={"state": {"git": {"files": {"a.txt": "A"}}}}, do=commit, idle=[])
    assert {trial["task"]: trial["score"] for trial in finished.trials} == {"do": 1, "idle": 0}


def assert_everything_works(trial):
    assert trial["score"] == 1
    assert seen(trial)[0] == "The sum of 2 and 3 is 5."
    assert trial.steps[1]["images"][0].startswith("data:image/png;base64,iVBOR")
    assert trial.steps[2]["error"] in ("invalid", "refused")


def test_the_everything_server_works_over_stdio(tmp_path, needs_npm):
    world = cached(World(tmp_path / "project", WEATHER))
    world.cli("app", "add", "world", "--name", "all", "--mcp", f"npx -y {EVERYTHING}")
    assert_everything_works(world.play(tour=MOVES).trial)


def test_the_everything_server_works_over_http(tmp_path, needs_npm):
    folder = Path(os.environ.get("FAIRTRIAL_TEST_CACHE", tmp_path), "server-everything")
    program = folder / "node_modules/.bin/mcp-server-everything"
    if not program.exists():
        subprocess.run(["npm", "install", "--prefix", folder, EVERYTHING], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {"PATH": os.environ["PATH"], "PORT": str(port)}
    with subprocess.Popen(
        [program, "streamableHttp"], env=variables, stderr=subprocess.PIPE
    ) as node:
        try:
            next(line for line in node.stderr if b"listening" in line)
            mcp = {"url": f"http://127.0.0.1:{port}/mcp", "tools": {"deny": ["get-env"]}}
            world = World(tmp_path / "project", WEATHER, all={"mcp": mcp})
            assert_everything_works(world.play(tour=MOVES).trial)
        finally:
            node.kill()
