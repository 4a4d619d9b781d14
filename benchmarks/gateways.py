"""Starts each gateway in front of a model on loopback, and reads what it has used."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks import peers
from benchmarks.timing import PROGRAM, BenchmarkFailed

MODEL = "gpt-4o-mini"
PROVIDER_KEY = "sk-4fT9qLm2Xw7RbZ8cVn1KdH6sJy3PgA5eUo0iMt2NxW7BvQ9r"
_CLIENT_KEY = "sk-the-benchmark-client"
_STARTING_SECONDS = 120
_TENSORZERO = """
import sys, tensorzero
gateway = tensorzero._start_http_gateway(
    config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None,
    async_setup=False,
)
print(gateway.base_url, flush=True)
sys.stdin.read()
"""


@dataclass(frozen=True)
class Gateway:
    """Each of the three is one process."""

    pid: int
    url: str
    key: str
    model: str = MODEL

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def fairtrial(folder: Path, base_url: str) -> Iterator[Gateway]:
    create = ["key", "create", f"bench-{time.time_ns()}", "--budget-usd", "1000000", "-m", MODEL]
    with _started([PROGRAM, "gateway", *create], folder, {}) as process:
        key = _first_line(process, folder)
    variables = {"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": PROVIDER_KEY}
    with _started([PROGRAM, "gateway", "--port", "0", "--json"], folder, variables) as process:
        yield Gateway(process.pid, json.loads(_first_line(process, folder))["url"] + "/v1", key)


@contextmanager
def litellm(folder: Path, base_url: str) -> Iterator[Gateway]:
    route = {"model": f"openai/{MODEL}", "api_base": base_url, "api_key": PROVIDER_KEY}
    settings = {
        "model_list": [{"model_name": MODEL, "litellm_params": route}],
        "general_settings": {"master_key": _CLIENT_KEY},
    }
    (folder / "litellm.yaml").write_text(json.dumps(settings))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--config litellm.yaml --host 127.0.0.1 --port {port} --telemetry False".split()
    variables = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}
    command = [peers.venv("litellm") / "litellm", *options]
    with _started(command, folder, variables, subprocess.DEVNULL) as process:
        deadline = time.monotonic() + _STARTING_SECONDS
        while not _listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise _failure(folder)
            time.sleep(0.2)
        yield Gateway(process.pid, f"http://127.0.0.1:{port}/v1", _CLIENT_KEY)


@contextmanager
def tensorzero(folder: Path, base_url: str) -> Iterator[Gateway]:
    settings = (
        "[gateway]\ndisable_pseudonymous_usage_analytics = true\nobservability.enabled = false\n"
        '[models.bench]\nrouting = ["loopback"]\n[models.bench.providers.loopback]\n'
        f'type = "openai"\napi_base = "{base_url}"\nmodel_name = "{MODEL}"\n'
    )
    (folder / "tensorzero.toml").write_text(settings)
    command = [peers.venv("tensorzero") / "python", "-c", _TENSORZERO, "tensorzero.toml"]
    with _started(command, folder, {"OPENAI_API_KEY": PROVIDER_KEY, "RUST_LOG": "off"}) as process:
        url = _first_line(process, folder)
        yield Gateway(process.pid, url, _CLIENT_KEY, "tensorzero::model_name::bench")


@contextmanager
def _started(
    command: Sequence[str | Path],
    folder: Path,
    variables: Mapping[str, str],
    output: int = subprocess.PIPE,
) -> Iterator[subprocess.Popen[bytes]]:
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=log
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def _first_line(process: subprocess.Popen[bytes], folder: Path) -> str:
    assert process.stdout
    if line := process.stdout.readline().decode().strip():
        return line
    raise _failure(folder)


def _failure(folder: Path) -> BenchmarkFailed:
    return BenchmarkFailed(f"A gateway did not start:\n{(folder / 'log').read_text()[-3000:]}")


def _listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
