"""Images, Dockerfiles, `setup` and `requirements` on a real engine."""

import json
import os
import uuid

import pytest

from fairtrial_conformance.provider import CHECKS, check_provider
from fairtrial_sandbox.containers import interpreters
from fairtrial_sandbox.docker.provider import Docker
from fairtrial_sandbox.interface import Host, Unavailable
from fairtrial_trust.home import cache_folder
from tests.support.engine import WITH_OLD_PYTHON, WITH_PYTHON, WITHOUT_PYTHON
from tests.support.projects import act
from tests.support.wheels import write_wheel

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("on_docker")]


def dockerfile(lab, *lines, **runtime):
    lab.write({"environments/lab/image/Dockerfile": "\n".join(lines)})
    return lab.environment(runtime={"dockerfile": "image/Dockerfile", **runtime})


def answer(lab):
    trial = lab.run("-a", "custom").trial
    assert trial.answer, trial.artifact("result.json")
    return json.loads(trial.answer)


@pytest.mark.guarantee("sources-are-pinned")
def test_a_dockerfile_with_no_python_is_built_once_and_cannot_loosen_the_sandbox(lab, engine):
    dockerfile(
        lab,
        f"FROM {WITHOUT_PYTHON}",
        f"RUN cat /proc/sys/kernel/random/uuid > /built # {uuid.uuid4()}",
        "ENV FROM_IMAGE=yes",
        "USER root",
        "VOLUME /data",
        'ENTRYPOINT ["false"]',
        disk_mb=8,
    )
    lab.harness("""
        import json, os, shutil, socket, subprocess, sys

        async def run(seat):
            await seat.act("add", {"n": 10})
            child = subprocess.check_output([sys.executable, "-c", "import ssl; print(1)"])
            return json.dumps({
                "built": open("/built").read(),
                "facts": [os.environ["FROM_IMAGE"], os.getuid(), child.decode()],
                "has_python": os.path.exists("/usr/bin/python3"),
                "read_only": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
                "volume_mb": shutil.disk_usage("/data").total >> 20,
                "localhost": socket.gethostbyname("localhost"),
            })
    """)
    first = lab.run("-a", "custom").trial
    seen = json.loads(first.answer)
    assert first["score"] == 1
    assert seen["facts"] == ["yes", 65534, "1\n"]
    assert (seen["has_python"], seen["read_only"], seen["volume_mb"]) == (False, True, 8)
    assert seen["localhost"] == "127.0.0.1"
    assert answer(lab)["built"] == seen["built"]
    image = engine.client.images.get(first.receipt["controls"]["app:lab"]["image"])
    assert "FROM_IMAGE=yes" in image.attrs["Config"]["Env"]
    image.remove()


def test_a_dockerfile_that_fails_stops_the_job_with_its_output(lab):
    dockerfile(lab, f"FROM {WITHOUT_PYTHON}", "RUN echo $((6 * 7)) went wrong; exit 3")
    run = lab.replay(ten=["Done."])
    assert run.status == 2
    assert "Dockerfile did not build" in run.err and "42 went wrong" in run.err


@pytest.mark.guarantee("controls-are-enforced")
def test_more_cpus_than_the_engine_has_stop_the_job(lab):
    run = lab.environment(runtime={"cpus": 999}).replay(ten=["Done."])
    assert run.status == 2
    assert "declares `cpus: 999`" in run.err


@pytest.mark.guarantee("setup-runs-first")
def test_setup_runs_once_as_root_and_gets_no_hold_on_the_supervisor(lab, engine):
    lab.env |= {"OWN": "MARKER-a-long-secret", "FAIRTRIAL_ALLOW_ENV": "OWN"}
    write_wheel(lab.root / "harnesses/custom", "piped")
    lab.write({"harnesses/custom/large.bin": os.urandom(9 << 20)})
    lab.harness(
        """
        import json, os, piped

        async def run(seat):
            large = os.path.getsize(os.environ["FAIRTRIAL_PACKAGE"] + "/main/large.bin")
            return json.dumps([open("/etc/made").read(), large >> 20])
        """,
        agent={"secrets": ["OWN"]},
        secrets=["OWN"],
        setup=[
            "pip install --no-index *.whl",
            '(id -u; echo "${OWN:-no secret}"; cat /proc/sys/kernel/random/uuid) > /etc/made',
            # Each process that heeds this file complains of it.
            "echo /planted.so > /etc/ld.so.preload",
        ],
    )
    first = lab.run("-a", "custom").trial
    made, megabytes = json.loads(first.answer)
    assert (made.splitlines()[:2], megabytes) == (["0", "no secret"], 9)
    assert first.log("harness-agent").count("/planted.so") == 1
    assert answer(lab)[0] == made
    base = engine.client.images.get(WITH_PYTHON)
    assert first.receipt["controls"]["harness:agent"]["image"] == base.id


def test_every_kind_of_code_runs_on_the_oldest_python_that_an_image_may_have(lab):
    runtime = {"image": WITH_OLD_PYTHON}
    lab.environment(runtime=runtime).harness("""
        import sys

        async def run(seat):
            await seat.act("add", {"n": 10})
            return str(sys.version_info[:2])
    """)
    check = "import sys\ndef check(episode): return episode.answer == str(sys.version_info[:2])"
    trial = lab.verifier(check).run("-a", "custom").trial
    assert (trial.answer, trial["score"]) == ("(3, 11)", 1)


def test_requirements_are_installed_for_the_containers_python(lab, tmp_path):
    # First with the usual index, from which the runner gets its own libraries.
    lab.cli("env", "validate", "lab")
    code = "def main(): print('from a wheel')"
    lab.env["PIP_NO_INDEX"] = "1"
    write_wheel(tmp_path, "own_tool", code, tag=f"py3-none-manylinux2014_{os.uname().machine}")
    lab.env["PIP_FIND_LINKS"] = str(tmp_path)
    lab.verifier(
        """
        import subprocess, own_tool

        def check(episode):
            return subprocess.check_output(["own_tool"]) == b"from a wheel\\n"
        """,
        requirements=["own_tool==1.0"],
    )
    assert lab.replay(ten=[act("add", n=1), "Done."]).trial["score"] == 1


async def test_with_no_registry_in_reach_the_environments_image_is_enough(engine, monkeypatch):
    # The engine refuses this name itself, and so asks no registry.
    monkeypatch.setattr(interpreters, "_DEFAULT", "not/A/name")
    docker = Docker(Host(cache_folder(), variables={"DOCKER_HOST": engine.address}))
    assert await check_provider(docker, CHECKS[:1], image=WITH_PYTHON) == {CHECKS[0].name: None}
    with pytest.raises(Unavailable, match="FAIRTRIAL_RUNTIME_IMAGE"):
        await check_provider(docker, [], image=WITHOUT_PYTHON)
