"""A deployment's database as SQL text, and back."""

import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg

from tests.processes import POSTGRES

VENDOR = "postgresql" if POSTGRES else "sqlite"


def dump(deployment):
    if not POSTGRES:
        with closing(sqlite3.connect(_file(deployment))) as database:
            return "\n".join(database.iterdump())
    options = ["--inserts", "--no-owner", "--no-privileges"]
    command = ["pg_dump", *options, deployment.env["EVALREG_DATABASE_URL"]]
    # Reading it as text would change the line endings inside the rows.
    text = subprocess.run(command, check=True, capture_output=True).stdout.decode()
    # Leaves out what only psql, or only one version of the server, understands.
    return re.sub(r"(?m)^(\\(un)?restrict |SET \w+ = |--).*\n", "", text)


def restore(deployment, sql):
    """The deployment's database must be empty."""
    if deployment.env["EVALREG_DATABASE_URL"]:
        with psycopg.connect(deployment.env["EVALREG_DATABASE_URL"]) as database:
            database.execute(sql)
        return
    _file(deployment).parent.mkdir()
    with closing(sqlite3.connect(_file(deployment))) as database:
        database.executescript(sql)


def _file(deployment):
    return Path(deployment.env["EVALREG_HOME"], "registry.sqlite3")
