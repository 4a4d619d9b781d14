"""An operator's mistake in a variable is told in a sentence."""

import pytest

from fairtrial_cluster.accounts.people import list_people
from fairtrial_cluster.config import Config
from fairtrial_cluster.database import open_database
from fairtrial_cluster.objects import Objects
from fairtrial_formats.errors import FairtrialError, InputError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("password", "name", "told"),
    [
        ("another", "postgres", "authentication failed.*PGPASSWORD"),
        ("not/encoded", "postgres", "FAIRTRIAL_DATABASE_URL cannot be read"),
        ("the-password", "absent", "does not exist.*FAIRTRIAL_DATABASE_URL"),
        ("the-password", "template1", "fairtrial admin migrate"),
    ],
)
async def test_a_wrong_database_is_explained(team, password, name, told):
    url = team.database_url.replace("the-password", password).removesuffix("postgres") + name
    with pytest.raises(FairtrialError, match=told):
        async with open_database(Config(database_url=url)) as database:
            await list_people(database)


@pytest.mark.parametrize(
    "url", ["bucket", "ftp://bucket", "minio://me:hunter2@bucket", "s3://me:hunter2/a b@bucket"]
)
def test_what_is_no_store_is_explained_without_its_password(url):
    with pytest.raises(InputError, match=r"bucket.*Give s3://") as refusal:
        Objects(Config(store_url=url))
    assert "hunter2" not in str(refusal.value)


def test_a_service_whose_work_folder_is_of_no_use_says_so(team, tmp_path):
    (tmp_path / "sockets").touch()
    service = team.serve("native", tmp_path)
    assert service.process.wait(60) == 2
    assert service.log.read_text() == f"[Errno 17] File exists: '{tmp_path}/sockets'\n"
