"""A cluster's processes on loopback, with real PostgreSQL and S3 servers and no Kubernetes."""

import asyncio
import itertools
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import psycopg

from fairtrial import Client
from fairtrial._archive import Archive
from fairtrial._client import Orchestrator
from fairtrial._line import Line
from fairtrial_cluster.access import issue_key
from fairtrial_cluster.config import Config
from fairtrial_cluster.database import open_database
from fairtrial_cluster.issuing import ensure_keys
from fairtrial_cluster.keys import cluster_root
from fairtrial_cluster.schema import migrate
from fairtrial_evidence.jobs import read_result
from fairtrial_evidence.store import Store
from fairtrial_launcher.pod import COMPANIONS
from fairtrial_project.project import Project
from fairtrial_project.resolve import JobRequest, resolve_job
from fairtrial_trust.keys import encode
from tests.support.postgres import controlled_postgres
from tests.support.processes import wait_until
from tests.support.s3 import BUCKET, free_ports, s3_server

LEASE_SECONDS = 6


class Service:
    def __init__(self, name, variables, log):
        self.name, self._variables, self.log = name, variables, log
        self.start()

    def start(self):
        self._before = self.log.stat().st_size if self.log.exists() else 0
        with self.log.open("ab") as log:
            command = [sys.executable, "-m", "fairtrial_cli", "serve", self.name]
            self.process = subprocess.Popen(command, env=self._variables, stdout=log, stderr=log)
        return self

    def ready(self):
        def serves():
            assert self.process.poll() is None, self.log.read_text()
            return b'"serving"' in self.log.read_bytes()[self._before :]

        wait_until(serves, 180)
        return self

    def end(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        self.process.wait()


class Worker(dict):
    """Its processes, by name."""

    def ready(self):
        for service in self.values():
            service.ready()
        return self

    def send(self, number):
        for service in self.values():
            service.process.send_signal(number)

    def end(self, number=signal.SIGKILL, then=None):
        self.send(number)
        if then:
            self.send(then)
        for service in self.values():
            service.process.wait()


@dataclass
class Member:
    """Someone with a key, at work in one project."""

    team: Team
    project: str
    key: str

    def __post_init__(self):
        self.line = Line(self.team.address, self.key, self.project, self.team.authority)
        self.team.stack.callback(self.line.close)
        self.orchestrator, self.archive = (
            Orchestrator(self.line, encode(self.team.root)),
            Archive(self.line),
        )

    @property
    def variables(self):
        return {
            "FAIRTRIAL_SERVER": self.team.address,
            "FAIRTRIAL_KEY": self.key,
            "FAIRTRIAL_CA": str(self.team.keys / "ca.crt"),
            "FAIRTRIAL_PROJECT": self.project,
        }

    def client(self):
        client = Client(
            self.team.address, self.key, project=self.project, ca=self.variables["FAIRTRIAL_CA"]
        )
        return self.team.stack.enter_context(client)

    def sign_in(self, lab):
        """The lab's commands are this member's from now on."""
        lab.env |= self.variables
        return lab

    def resolve(self, lab, **request):
        return resolve_job(Project.find(lab.root), JobRequest(**request), lab.env)

    def submit(self, lab, values=None, options=None, **request):
        """`request` is a `JobRequest`'s fields. Returns the Job's id."""
        resolved = self.resolve(lab, **request)
        submit = self.orchestrator.submit
        return submit(resolved.plan, resolved.packages, values or {}, **(options or {})).job_id

    def result(self, lab, job):
        """Wait for the Job, and fetch all of it."""
        list(self.orchestrator.watch(job))
        return read_result(self.archive.fetch(Store(lab.root / ".fairtrial"), job))


class Team:
    def __init__(self, stack):
        self.stack, self._numbers = stack, itertools.count(1)
        # A socket's whole path must fit in about a hundred bytes.
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="team-")))
        database, self.pg_ctl = stack.enter_context(controlled_postgres("the-password"))
        self.database_url = f"postgresql://postgres:the-password@127.0.0.1:{database}/postgres"
        self.address, secrets, web = (f"127.0.0.1:{port}" for port in free_ports(3))
        self.web_url = f"https://{web}"
        self.keys = self.folder / "keys"
        ensure_keys(self.keys, ["127.0.0.1"])
        self.root, self.authority = cluster_root(self.keys), (self.keys / "ca.crt").read_bytes()
        self.variables = {
            **{name: os.environ[name] for name in ("PATH", "HOME")},
            **stack.enter_context(s3_server()),
            "FAIRTRIAL_LOG": "info",
            "FAIRTRIAL_DATABASE_URL": self.database_url,
            "FAIRTRIAL_STORE_URL": f"s3://{BUCKET}",
            "FAIRTRIAL_KEYS": str(self.keys),
            "FAIRTRIAL_API_ADDRESS": self.address,
            "FAIRTRIAL_SECRETS_ADDRESS": secrets,
            "FAIRTRIAL_WEB_URL": self.web_url,
            "FAIRTRIAL_ALLOW_PRIVATE": "127.0.0.1",
            "FAIRTRIAL_LEASE_SECONDS": str(LEASE_SECONDS),
        }
        self.with_database(migrate)
        self.api, self.secrets = (
            self.serve("api", listen=self.address),
            self.serve("secrets", listen=secrets),
        )

    def serve(self, name, work=None, **config):
        """Start a process, and do not wait for it."""
        work = work or self.folder / str(next(self._numbers))
        work.mkdir(exist_ok=True)
        given = {
            f"FAIRTRIAL_{key}".upper(): str(value)
            for key, value in {"work": work, **config}.items()
        }
        service = Service(name, self.variables | given, work / f"{name}.log")
        self.stack.callback(service.end)
        return service

    def worker(self, **config):
        work = self.folder / str(next(self._numbers))
        return Worker({name: self.serve(name, work, **config) for name in ("runner", *COMPANIONS)})

    def with_database(self, work):
        async def run():
            async with open_database(Config(database_url=self.database_url)) as database:
                return await work(database)

        # Playwright keeps a loop running in the test's own thread.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, run()).result()

    def sql(self, query, *values):
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            cursor = connection.execute(query, values)
            return cursor.fetchall() if cursor.description else None

    def member(self, role="owner", project=None):
        """A new person: in a new organization with one project, or else in that of `project`."""
        person = f"person{next(self._numbers)}"
        if project is None:
            project = f"org{next(self._numbers)}/evals"
            self.sql("INSERT INTO accounts VALUES (%s, 'organization')", project.split("/")[0])
            self.sql("INSERT INTO projects VALUES (%s, %s)", project, project.split("/")[0])
        account = project.split("/")[0]
        self.sql("INSERT INTO accounts VALUES (%s, 'personal')", person)
        self.sql("INSERT INTO people VALUES (%s)", person)
        self.sql(
            "INSERT INTO members VALUES (%s, %s, %s), (%s, %s, 'owner')",
            account,
            person,
            role,
            person,
            person,
        )
        member = Member(self, project, self.key(account, person=person))
        member.person, member.account = person, account
        return member

    def key(self, account, lifetime=timedelta(days=1), **holder):
        """`holder` is a `person` or a `project`."""

        def issue(database):
            return database.run(lambda c: issue_key(c, "tests", account, lifetime, **holder))

        return self.with_database(issue)[1]

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("*/*.log")))


@contextmanager
def running_team():
    """With no worker yet. Raises `MissingTool`."""
    with ExitStack() as stack:
        yield Team(stack)
