"""How fast a cluster accepts a Job, hands out its Trials, and runs them."""

import asyncio
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

from benchmarks.counter import WORKLOADS, count_to_ten
from benchmarks.model import loopback_model
from benchmarks.timing import PROGRAM, BenchmarkFailed, timed
from fairtrial_cluster import queue, runs
from fairtrial_cluster.database import Connection, Database
from fairtrial_evidence.store import Store
from fairtrial_formats.package import File, package_digest
from tests.support.processes import descendants
from tests.support.team import Team, running_team

LARGE, HANDED_OUT, PLAYED = 100_000, 10_000, (200, 1000)
TAKERS, BATCH = 4, 16
PUSHED = (500, 5000)
KEY = {"models:openai/counter": {"OPENAI_API_KEY": "loopback-benchmark-key"}}


def run() -> None:
    with (
        loopback_model(count_to_ten) as base_url,
        tempfile.TemporaryDirectory() as scratch,
        running_team() as team,
    ):
        project = SimpleNamespace(root=Path(scratch), env={"OPENAI_BASE_URL": base_url})
        shutil.copytree(WORKLOADS / "counter", scratch, dirs_exist_ok=True)
        # The tests' server does not wait for the disk, and this one must.
        port = urlsplit(team.database_url).port
        team.pg_ctl("restart", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        team.api.ready(), team.secrets.ready()
        print(f"\n{'cluster, all on this machine':<44}{'wall s':>9}{'a second':>10}")
        _queue(team, project)
        for files in PUSHED:
            _push(team, files)
        team.worker().ready()
        for trials in PLAYED:
            _play(team, project, trials)


def _show(title: str, count: int, seconds: float) -> None:
    print(f"  {title:<42}{seconds:9.2f}{count / seconds:10,.0f}", flush=True)


def _write_tasks(project: SimpleNamespace, count: int) -> None:
    row = '{"id": "t%d", "instructions": "Raise the counter to 10.", "expected": 10}\n'
    (project.root / "benchmarks/count/tasks.jsonl").write_text(
        "".join(row % n for n in range(count))
    )


def _queue(team: Team, project: SimpleNamespace) -> None:
    member = team.member()
    # Untimed: a new SeaweedFS takes some seconds to give out its first volume.
    files = {"random": File(os.urandom(1 << 20))}
    member.orchestrator.upload({package_digest(files): files})
    _write_tasks(project, LARGE)
    started = time.perf_counter()
    job = member.submit(project, KEY, models=["openai/counter"])
    _show(f"{LARGE:,} Tasks read, sent and accepted", LARGE, time.perf_counter() - started)
    started = time.perf_counter()
    team.with_database(lambda database: _hand_out(database, job, end=False))
    _show(f"{HANDED_OUT:,} Trials handed out", HANDED_OUT, time.perf_counter() - started)
    started = time.perf_counter()
    team.with_database(lambda database: _hand_out(database, job, end=True))
    _show(f"{HANDED_OUT:,} handed out, and each ended", HANDED_OUT, time.perf_counter() - started)
    team.sql("UPDATE jobs SET status = 'cancelled' WHERE id = %s", job)


async def _hand_out(database: Database, job: str, *, end: bool) -> None:
    async def finish(connection: Connection, lease: queue.Lease) -> None:
        await queue.complete(connection, lease)
        await runs.add_events(connection, job, b"x" * 600, ended=1)

    async def taker() -> None:
        left = HANDED_OUT // TAKERS
        while left:
            leases = await queue.take(
                database, {job: 0}, min(BATCH, left), partial(timedelta, days=1)
            )
            left -= len(leases)
            for lease in leases if end else ():
                await database.transact(partial(finish, lease=lease))

    await asyncio.gather(*(taker() for _ in range(TAKERS)))


def _push(team: Team, files: int) -> None:
    """Through the command line. Each file is 20 KB of text that the cluster has not seen."""
    variables = team.member().variables
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(WORKLOADS / "counter", Path(scratch, "project"))
        for n in range(files):
            (path := root / f"data/{n % 50}/{n}.txt").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(os.urandom(7000).hex(" "))
        for title, command in {
            f"{files:,} files pushed": "-C project push",
            "  again, unchanged": "-C project push",
            "  pulled into an empty folder": "pull --into copy",
        }.items():
            wall = timed([PROGRAM, *command.split()], Path(scratch), variables).wall
            _show(title, files, wall)


def _play(team: Team, project: SimpleNamespace, trials: int) -> None:
    member = team.member()
    _write_tasks(project, trials)
    before, started = _cpu_seconds(team), time.perf_counter()
    job = member.submit(project, KEY, models=["openai/counter"])
    scores = [e.trial.score for e in member.orchestrator.watch(job) if e.kind == "trial_ended"]
    if scores != [1] * trials:
        raise BenchmarkFailed(f"not every Trial passed:\n{team.logs()[-3000:]}")
    _show(f"{trials:,} counter Trials on one worker", trials, time.perf_counter() - started)
    spent = {name: seconds - before[name] for name, seconds in _cpu_seconds(team).items()}
    print(
        "    CPU ms a Trial:", ", ".join(f"{n} {1000 * s / trials:.1f}" for n, s in spent.items())
    )
    started = time.perf_counter()
    member.archive.fetch(Store(project.root / ".fairtrial"), job)
    _show("their evidence fetched", trials, time.perf_counter() - started)


def _cpu_seconds(team: Team) -> Mapping[str, float]:
    """Of the servers, by name. Sandboxes are left out."""
    database = int(team.sql("SELECT pg_read_file('postmaster.pid')")[0][0].split()[0])
    processes = descendants(os.getpid()) | descendants(database) | {database: "postgres"}
    spent = Counter[str]()
    for pid, name in processes.items():
        with suppress(OSError):
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            label = words[-2] if "fairtrial_launcher.serve" in words else name
            if label != name or name in ("postgres", "weed"):
                ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
                spent[label] += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return spent
