"""What `evalreg run` reads in a home's own database. Plain SQL spares it from loading Django."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluation.cases.case import Case, name_key
from evaluation.common.specs import camel
from evaluation.experiments.prompt import Prompt
from registry.environment import DATABASE_FILE
from registry.errors import InvalidState
from registry.inbox.folder import EMBEDDED_INBOX, Inbox

if TYPE_CHECKING:
    import sqlite3

_PROMPT = """
    SELECT registry_promptversion.*
    FROM registry_promptversion JOIN registry_workflow ON registry_workflow.id = workflow_id
    WHERE name_key = ? AND version_key = ?
"""
_INPUT = """
    SELECT 1 FROM registry_workflow AS workflow
    JOIN registry_evaluationcase AS listed ON listed.workflow_id = workflow.id
    JOIN registry_caserevision AS revision ON revision.case_id = listed.id
    WHERE workflow.name_key = ? AND listed.name_key = ? AND revision.input_digest = ?
"""
_FILE = """
    SELECT 1 FROM registry_storedfile AS file
    JOIN registry_caserevision_files AS link ON link.storedfile_id = file.id
    WHERE file.digest = ? LIMIT 1
"""


class EmbeddedRegistry:
    """It never creates the database, writes to it, or waits for a writer."""

    def __init__(self, home: Path) -> None:
        self.inbox = Inbox(home / EMBEDDED_INBOX)
        self._path = home / DATABASE_FILE
        self._connection: sqlite3.Connection | None = None

    def stored_prompt(self, workflow: str, version: str) -> Prompt | None:
        if not self._is_migrated():
            return None
        rows = self._query(_PROMPT, name_key(workflow.strip()), name_key(version))
        if not rows:
            return None
        # A database that is not migrated yet lacks the newer columns.
        fields = {camel(name): value for name, value in dict(rows[0]).items()}
        data = {name: json.loads(fields.get(name) or "null") for name in ("tools", "outputSchema")}
        return Prompt.of(fields | data)

    def has_input(self, workflow: str, case: Case) -> bool:
        keys = name_key(workflow.strip()), name_key(case.name), case.input_digest
        return self._is_migrated() and bool(self._query(_INPUT, *keys))

    def has_file(self, digest: str) -> bool:
        return self._has_table("registry_caserevision_files") and bool(self._query(_FILE, digest))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _is_migrated(self) -> bool:
        """Every release has the tables that are read here, and makes them in one transaction."""
        return self._has_table("registry_caserevision")

    def _has_table(self, name: str) -> bool:
        query = "SELECT 1 FROM sqlite_master WHERE name = ?"
        return self._path.exists() and bool(self._query(query, name))

    def _query(self, query: str, *values: str) -> list[Any]:
        import sqlite3

        if not os.access(self._path, os.W_OK):  # or SQLite would leave read-only side files
            raise InvalidState(f"Cannot use the database {self._path}: it is read-only.")
        try:
            # Not read-only, because only then does closing it remove SQLite's side files.
            address = f"{self._path.as_uri()}?mode=rw"
            self._connection = self._connection or sqlite3.connect(address, timeout=30, uri=True)
            self._connection.row_factory = sqlite3.Row
            return self._connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise InvalidState(f"Cannot use the database {self._path}: {error}") from None
