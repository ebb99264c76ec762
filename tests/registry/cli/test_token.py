import re
from pathlib import Path

import pytest
from django.contrib.auth.models import User

from evaluation.common.errors import InvalidInput
from registry.errors import InvalidState
from registry.services.accounts import create_token


def test_the_first_admin_s_password_stays_off_standard_output(deployment):
    done = deployment.run("token", "create", "admin")
    assert re.fullmatch(r"evr_\w+\n", done.stdout)
    assert "admin / " in done.stderr


def test_it_says_what_a_token_may_do_and_lists_those_of_a_deactivated_user(deployment):
    done = deployment.run("token", "create", "admin", "--group", "viewer")
    assert "This token may read. Its user admin is a superuser.\n" in done.stderr
    done = deployment.run("token", "create", "ci", "--group", "approver", "--group", "editor")
    assert done.stderr == (
        "This token may read, edit and run, approve baselines. "
        "Its user ci is in editor, approver.\n"
    )
    deactivate = "User.objects.filter(username='ci').update(is_active=False)"
    deployment.run("manage", "shell", "-c", deactivate)
    listed = [line.split()[2:] for line in deployment.run("token", "list").stdout.splitlines()]
    assert listed == [["active", "admin"], ["inactive", "ci"]]


def test_an_unknown_user_needs_a_group(deployment):
    done = deployment.run("token", "create", "nobody")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--group" in done.stderr


def test_help_opens_no_database(deployment):
    assert "--group" in deployment.run("token", "create", "--help").stdout
    assert not Path(deployment.env["EVALREG_HOME"]).exists()


def test_a_token_that_could_not_work_is_not_made(db):
    User.objects.create(username="left", is_active=False)
    with pytest.raises(InvalidState, match="inactive"):
        create_token(username="left")
    with pytest.raises(InvalidInput, match="username"):
        create_token(username="two words", groups=["viewer"])
