"""Commands that meet a bad setting or a database that they cannot use."""

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from registry.errors import InvalidState
from registry.services.database import migrate
from tests.processes import closed_port


@pytest.mark.parametrize("command", ["serve --port 0", "manage check"])
def test_a_bad_setting_stops_a_command_by_name(deployment, command):
    done = deployment.run(*command.split(), EVALREG_REQUIRE_AUTH="maybe")
    assert done.returncode == 2
    assert "EVALREG_REQUIRE_AUTH must be true or false" in done.stderr


def test_a_database_that_is_down_is_named_without_its_password(deployment):
    with closed_port() as port:
        url = f"postgresql://user:hush@127.0.0.1:{port}/app"
        done = deployment.run("token", "list", EVALREG_DATABASE_URL=url)
    assert done.returncode == 2
    assert "EVALREG_DATABASE_URL" in done.stderr
    assert "hush" not in done.stderr


def test_commands_that_start_together_share_one_migration(deployment):
    deployment.start_afresh(empty=True)
    started = [deployment.start("token", "list") for _ in range(3)]
    assert [(process.wait(180), process.output()) for process in started] == [(0, "")] * 3


def test_a_database_from_a_newer_release_is_refused(transactional_db):
    recorder = MigrationRecorder(connection)
    recorder.record_applied("registry", "9999_later")
    try:
        with pytest.raises(InvalidState, match="newer evalreg"):
            migrate()
    finally:
        recorder.record_unapplied("registry", "9999_later")
