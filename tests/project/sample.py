"""A project on disk that a test edits and resolves."""

import pytest

from fairtrial_formats.errors import InputError
from fairtrial_project.project import Project
from fairtrial_project.resolve import JobRequest, resolve_job

ENVIRONMENT = "environments/counter/environment.yaml"
VERIFIER = "verifiers/reached/verifier.yaml"
BENCHMARK = "benchmarks/count/benchmark.yaml"
TABLE = "benchmarks/count/tasks.jsonl"
HARNESS = "harnesses/loop/harness.yaml"
AGENT = "agents/mine.yaml"

APPS = 'apps:\n  counter: {python: "app.py:Counter"}\n'
COUNTER = {
    "fairtrial.yaml": "name: my-evals\n",
    ENVIRONMENT: APPS + "limits: {max_turns: 20, max_seconds: 120}\n",
    "environments/counter/app.py": "raise SystemExit('project code was imported')\n",
    VERIFIER: "check: verify.py:check\n",
    "verifiers/reached/verify.py": "raise SystemExit('project code was imported')\n",
    BENCHMARK: "environment: counter\nverifiers: [reached]\ntasks: tasks.jsonl\n",
    TABLE: '{"id": "ten", "instructions": "Raise the counter to 10.", '
    '"state": {"counter": {"total": 0}}, "expected": 10}\n',
    AGENT: "model: openai/gpt-5\n",
}
WITH_HARNESS = {
    HARNESS: "python: loop.py:run\n",
    "harnesses/loop/loop.py": "raise SystemExit('project code was imported')\n",
    AGENT: "model: openai/gpt-5\nharness: loop\n",
}


class Sample:
    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def add(self, name, text):
        return self.write({name: (self.root / name).read_text() + text})

    def resolve(self, environ=None, **request):
        return resolve_job(Project.find(self.root), JobRequest(**request), environ or {})

    def plan(self, **request):
        return self.resolve(**request).plan

    def tasks(self, **request):
        return self.resolve(**request).read_tasks()

    def error(self, **request):
        with pytest.raises(InputError) as caught:
            self.resolve(**request)
        return str(caught.value)
