"""How `project policy set` reads its file. No cluster is asked."""

import subprocess
import sys

import pytest

from fairtrial_cli.accounts.ceilings import read_ceiling
from fairtrial_formats.errors import InputError


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("# Nothing.\n", "is empty"),
        ("network:\n# - a:1", "'network' has no value"),
        ("builds: no\nruntime: [jail]", r":2: runtime: .*'runtimes'"),
    ],
)
def test_a_policy_that_would_restrict_less_than_was_meant_is_refused(tmp_path, text, problem):
    (file := tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_ceiling(file, "Policy")


@pytest.mark.parametrize(
    "text",
    ["concurrency: true", "limits: {max_seconds: true}", "resources: {cpus: true}", "network: [a]"],
)
def test_a_bound_of_the_wrong_kind_is_refused(tmp_path, text):
    (file := tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(InputError, match=r"number, not true|not HOST:PORT"):
        read_ceiling(file, "Policy")


def test_a_policy_is_read_without_the_cluster_extra():
    code = "import sys; sys.modules['asyncpg'] = None; import fairtrial_cluster.policy"
    subprocess.run([sys.executable, "-c", code], check=True)
