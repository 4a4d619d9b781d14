"""Harbor, which defines ATIF, accepts the trajectories that the examples leave."""

import subprocess
from pathlib import Path

import pytest

from benchmarks.peers import MissingTool, venv
from tests.examples.projects import (
    AIRLINE_RUN,
    DESK_RUN,
    artifacts,
    copy_example,
    fairtrial,
    prepared_airline,
)
from tests.support.needs import lacking

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]


def objections(files):
    try:
        python = venv("harbor") / "python"
    except (MissingTool, subprocess.CalledProcessError) as error:
        lacking(f"the harbor package: {error}")
    script = Path(__file__).with_name("harbor_objections.py")
    quiet = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return subprocess.check_output([python, script, *files], env=quiet, text=True).splitlines()


def test_harbor_accepts_the_airline_trajectories(tmp_path):
    job = fairtrial(prepared_airline(tmp_path), "run", *AIRLINE_RUN)
    assert objections(artifacts(job, "atif-trajectory.json")) == []


def test_harbor_accepts_the_support_desk_trajectories_and_not_a_damaged_one(tmp_path):
    job = fairtrial(copy_example("support-desk", tmp_path), "run", *DESK_RUN)
    files = artifacts(job, "atif-trajectory.json")
    assert objections(files) == []

    damaged = tmp_path / "damaged.json"
    damaged.write_text(files[0].read_text().replace('"step_id"', '"step"'))
    assert "step_id" in " ".join(objections([damaged]))
