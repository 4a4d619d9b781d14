"""These tests share one cluster, and each has accounts of its own in it."""

import pytest

from benchmarks.peers import MissingTool
from tests.support.needs import lacking


@pytest.fixture(scope="session")
def team():
    """With one worker, `on_duty`. A test that ends it leaves another in its place."""
    from tests.support.team import running_team

    try:
        with running_team() as team:
            team.on_duty = team.worker()
            team.api.ready(), team.secrets.ready(), team.on_duty.ready()
            yield team
    except MissingTool as error:
        lacking(str(error))


@pytest.fixture(scope="session")
def site(team):
    from tests.team.web.site import Site

    yield Site(team)
    assert "Traceback" not in "".join(log.read_text() for log in team.folder.glob("*/web.log"))
