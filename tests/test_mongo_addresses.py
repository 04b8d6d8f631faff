"""The ways to name a database, and to log in to it."""

from pathlib import Path

import pymongo
import pytest
from mongo_contents import dump

from experiments.store.mongo.address import parse_address
from experiments.terminal.streams import tell

QUICK = "boston_regression with pictures=False"


def test_a_password_works_and_appears_nowhere(cli, own_mongod):
    server = own_mongod("--auth")
    server.client.admin.command("createUser", "me", pwd="hunter2@", roles=["root"])
    host = f"127.0.0.1:{server.port}"
    good = f"mongodb://me:hunter2%40@{host}/test?authSource=admin"  # %40 encodes the password's @
    without_database = f"mongodb://me:hunter2%40@{host}"
    wrong = f"mongodb://me:hunter2x@{host}/test"
    unencoded = f"mongodb://me:hunter2@/x@{host}"

    def checked_stderr(line, status):
        """Run a command, check its status and that it prints no password, and return its stderr."""
        done = cli(line)
        assert done.status == status
        assert "hunter2" not in done.out + done.err
        return done.err

    assert checked_stderr(f"{QUICK} -m {good}", status=0) == ""
    # A run whose login fails still succeeds, with a warning.
    assert "me:PASSWORD@" in checked_stderr(f"{QUICK} -m {wrong}", status=0)
    checked_stderr(f"{QUICK} -m {unencoded}", status=2)
    checked_stderr(f"{QUICK} -m {good} --oops", status=2)
    assert "Authentication failed" in checked_stderr(f"push -m {wrong}", status=1)
    checked_stderr(f"push --oops {good}", status=2)
    checked_stderr(f"push -m {without_database}", status=0)
    checked_stderr(f"list --json -m {good}", status=0)

    with pymongo.MongoClient(good) as client:
        assert "hunter2" not in str(dump(client.test))
    for path in Path("runs").rglob("*"):
        if path.is_file():
            assert b"hunter2" not in path.read_bytes()


@pytest.mark.parametrize(
    ("option", "shown"),
    [
        ("tlsCertificateKeyFilePassword=hunter2", "tlsCertificateKeyFilePassword=***"),
        ("AWS_SESSION_TOKEN:hunter2", "AWS_SESSION_TOKEN:***"),
    ],
)
def test_a_message_hides_a_secret_among_a_urls_options(capsys, option, shown):
    tell(f"mongodb://127.0.0.1/?{option}&tls=true")
    assert capsys.readouterr().err == f"mongodb://127.0.0.1/?{shown}&tls=true\n"


def test_an_address_in_sacreds_format_may_have_a_collection_and_a_priority(cli, mongod):
    def epoch_counts_at(address):
        counts = []
        for row in cli(f"list --json -m {address}").json:
            shown = cli(f"show {row['id']} --json -m {address}").json
            counts.append(len(shown["metrics"]["train.loss"]["steps"]))
        return counts

    # Sacred's address is HOST:PORT:DATABASE.COLLECTION!PRIORITY.
    mine = f"{mongod.address}.mine"
    cli(f"{QUICK} method=batch epochs=2 -m {mongod.address}!5")
    cli(f"{QUICK} method=batch epochs=3 -F other -m {mine}!-1")
    cli(f"push -m {mine}")  # copies only the first run, since the second is in the folder `other`

    assert mongod.db.runs.count_documents({}) == 1
    assert mongod.db.mine.count_documents({}) == 2
    assert epoch_counts_at(mongod.address) == [2]
    assert epoch_counts_at(mine) == [3, 2]  # the run recorded with -m, then the pushed run


def test_an_id_to_overwrite_is_refused(cli, mongod):
    # To Sacred, an address that ends in :7 means "overwrite run 7".
    assert cli(f"{QUICK} -m {mongod.address}.mine:7").is_refusal("cannot overwrite run 7")


def test_the_board_refuses_a_collection_other_than_runs(cli, mongod):
    assert cli(f"board -m {mongod.address}.mine").is_refusal("only the collection")


@pytest.mark.parametrize(
    ("ending", "auth_source"),
    [
        ("", "admin"),
        ("/?authMechanism=PLAIN", "$external"),
        ("/?authMechanism=MONGODB-AWS", "$external"),
        ("/a", "a"),
    ],
)
def test_pymongo_decides_where_a_user_is_looked_up(ending, auth_source):
    address = parse_address(f"mongodb://me:secret@127.0.0.1:1{ending}")
    client = pymongo.MongoClient(address.url, connect=False)
    assert client.options.pool_options._credentials.source == auth_source

    if auth_source == "admin":
        assert "authSource=admin" in address.url_with_database()
    else:
        assert "authSource=admin" not in address.url_with_database()


def test_srv_options_are_left_to_pymongo():
    url = "mongodb+srv://me:secret@db.example.org/mine?srvMaxHosts=2&srvServiceName=own"
    address = parse_address(url)
    assert address.url == url
    assert address.label == "db.example.org/mine"
