"""The pages on using a cluster are followed as they are written."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.peers import MissingTool, conda_program
from fairtrial._accounts import Accounts
from fairtrial_cluster.accounts.people import add_person
from fairtrial_cluster.config import Config, read_config
from fairtrial_project.project import Project
from fairtrial_project.resolve import JobRequest, resolve_job
from tests.docs.pages import ROOT, File, examples
from tests.support.needs import lacking
from tests.support.team import Member
from tests.team.web.site import PASSWORD

pytestmark = pytest.mark.slow


def blocks(page, language):
    return "".join(re.findall(f"^```{language}\n(.*?)^```$", text_of(page), re.M | re.S))


def text_of(page):
    return (ROOT / "docs" / page).read_text()


def printed(variables, folder, script, *tools, hear=None):
    """`hear` is given each line as it comes."""
    path = os.pathsep.join(map(str, (*tools, Path(sys.executable).parent, os.environ["PATH"])))
    out = ""
    with subprocess.Popen(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | variables | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            for line in shell.stdout:
                out += line
                if hear:
                    hear(line)
        except BaseException:
            os.killpg(shell.pid, signal.SIGKILL)
            raise
    assert shell.returncode == 0, out
    return out


@pytest.fixture
def project(tmp_path):
    """What `fairtrial init` makes."""
    return shutil.copytree(ROOT / "libs/cli/fairtrial_cli/starter", tmp_path / "project")


def test_grpcurl_submits_and_watches_a_job(team, project):
    try:
        grpcurl = conda_program("grpcurl", "grpcurl")
    except MissingTool as error:
        lacking(str(error))
    out = printed(team.member().variables, project, blocks("api.md", "sh"), grpcurl.parent)
    submitted, *watched, found, listed = map(
        json.loads, re.findall(r"^\{$.*?^\}$", out, re.M | re.S)
    )
    events = [
        json.loads(line) for reply in watched for line in reply.get("events", "").splitlines()
    ]
    assert sum(event["kind"] == "trial_ended" for event in events) == submitted["trials"] > 0
    assert events[-1]["status"] == "succeeded"
    assert [job["job_id"] for job in listed["jobs"]] == [submitted["job_id"]]
    assert json.loads(found["job"]["summary"])["agents"][0]["scored"] == submitted["trials"]


def test_the_examples_of_the_page_on_remote_work_run(team, project):
    script = f"{blocks('remote.md', 'sh')}python - <<'END'\n{blocks('remote.md', 'python')}END\n"
    out = printed(team.member().variables, project, script)
    assert "as cluster_attested." in out
    assert out.endswith(" cluster_attested\n")
    assert (project.parent / "a-copy/fairtrial.yaml").exists()


def test_the_page_on_accounts_leads_from_nothing_to_a_key_for_ci(team, site, project):
    ada, accounts = site.visitor(), iter(("ada", "acme"))
    team.with_database(lambda database: add_person(database, "grace"))
    shutil.copy(team.keys / "ca.crt", project)

    def browse(line):
        if link := re.search(r"https://\S+/welcome\S+", line):
            ada.set_password(link[0], PASSWORD)
        elif link := re.search(r"https://\S+/approve\S+", line):
            ada.approve(link[0], next(accounts))

    script, logins = re.subn(r"(?<=auth login )\S+:8443", team.address, blocks("accounts.md", "sh"))
    assert logins == 1
    operators = {"FAIRTRIAL_DATABASE_URL": team.database_url, "FAIRTRIAL_WEB_URL": team.web_url}
    out = printed(operators, project, f"exec <<< sk-typed-by-ada\n{script}", hear=browse)
    ci = Accounts(Member(team, "", re.search(r"^ft-\S+$", out, re.M)[0]).line).ask("DescribeKey")
    assert (ci["project"], ci["role"]) == ("acme/evals", "member")
    assert team.sql("SELECT name FROM secrets WHERE scope = 'project:ada/evals'") == [
        ("OPENAI_API_KEY",)
    ]
    assert team.sql("SELECT role FROM members WHERE (account, person) = ('acme', 'grace')") == [
        ("member",)
    ]


def test_the_pages_policy_and_model_list_are_taken_and_admit_a_new_project(team, project):
    admin, text = team.member("admin"), text_of("policy.md")
    for file in (example for example in examples(text) if isinstance(example, File)):
        (project / file.path).write_text(file.text)
    script = "\n".join(re.findall(r"`(fairtrial [a-z ]+ set \w+\.yaml)`", text))
    printed(admin.variables, project, script)
    assert len(json.loads(Accounts(admin.line).ask("GetModels")["models"])["rules"]) == 3
    resolved = resolve_job(Project.find(project), JobRequest(agents=("offline",)), {})
    admin.orchestrator.submit(resolved.plan, resolved.packages, {}, dry_run=True)
    assert json.loads(Accounts(admin.line).ask("GetPolicy")["policy"])["runtimes"] == ["jail"]


def test_the_operators_settings_are_as_the_page_on_policies_writes_them(monkeypatch):
    text = text_of("policy.md")
    for name, default in re.findall(r"^\| `(FAIRTRIAL_\w+)` \| `(.*?)` \|", text, re.M):
        monkeypatch.setenv(name, default)
    assert "FAIRTRIAL_SANDBOX_CEILING" in os.environ and read_config() == Config()
    monkeypatch.setenv(*re.search(r"^(FAIRTRIAL_ALLOW_PRIVATE)=(.*)$", text, re.M).groups())
    assert len(read_config().allow_private) == 2


def test_the_release_that_the_page_on_the_hub_pulls_is_a_project_of_its_own(team, site, project):
    admin, benchmark = team.member("admin"), project / "benchmarks/airline"
    (project / "benchmarks/count").rename(benchmark)
    visitor, page = site.visitor(admin), f"/projects/{admin.project}/publish?name=airline"
    for version in ("first", "second", "third"):
        (benchmark / "tasks.jsonl").write_text(json.dumps({"id": version, "instructions": "Go."}))
        admin.client().push(project)
        visitor.does(page, "confirm_release", shown=visitor.ask(page).field("shown"))
    script = blocks("hub.md", "sh").replace("acme/evals", admin.project)
    printed(team.member().variables, project.parent, script)
    pulled = project.parent / "airline"
    resolve_job(Project.find(pulled), JobRequest(models=("openai/m",)), {})
    assert json.loads((pulled / "benchmarks/airline/tasks.jsonl").read_text())["id"] == "second"
