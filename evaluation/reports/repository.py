"""The web address of a suite's repository, and of a commit in it."""

import os
import re
from typing import Any

_LONGEST = 300
_USER, _HOST = r"(?:[^/\s]*@)?", r"(?P<host>[a-z0-9][a-z0-9.-]*)"
# An SSH host with no dot is an alias from the user's own configuration, or a drive's letter.
_SSH_HOST = r"(?P<host>[a-z0-9][a-z0-9-]*(?:\.[a-z0-9-]+)+)"
_PATH = r"(?P<path>[\w~%+.-][\w~%+./-]*)"
_WEB = rf"(?P<scheme>https?)://{_USER}{_HOST}(?P<port>:\d{{1,5}})?/{_PATH}(?:[?#]\S*)?"
_SSH = (rf"(?:ssh|git)://{_USER}{_SSH_HOST}(?::\d+)?/{_PATH}", rf"{_USER}{_SSH_HOST}:/?{_PATH}")


def web_address(remote: Any) -> str | None:
    """Where a browser finds a git remote. It never holds a user, a password or a query."""
    if not isinstance(remote, str) or len(remote) > 10 * _LONGEST:
        return None
    matches = (re.fullmatch(shape, remote.strip(), re.I | re.A) for shape in (_WEB, *_SSH))
    if not (match := next(filter(None, matches), None)):
        return None
    parts = match.groupdict("")
    server = f"{parts.get('scheme', 'https')}://{parts['host']}{parts.get('port', '')}".lower()
    address = f"{server}/{parts['path'].rstrip('/').removesuffix('.git')}"
    return address if len(address) <= _LONGEST else None


def address_in_ci(commit: str) -> str | None:
    """What GitHub or GitLab calls the repository, if this is the commit that it checked out."""
    said = os.environ.get
    if commit == said("GITHUB_SHA"):
        return web_address(f"{said('GITHUB_SERVER_URL')}/{said('GITHUB_REPOSITORY', '')}")
    return web_address(said("CI_PROJECT_URL")) if commit == said("CI_COMMIT_SHA") else None


def commit_address(repository: Any, commit: str) -> str | None:
    """Both come from a report, which anybody may have written."""
    if not (address := web_address(repository)) or not re.fullmatch(r"[0-9a-f]{7,64}", commit):
        return None
    page = "commits" if address.startswith("https://bitbucket.org/") else "commit"
    return f"{address}/{page}/{commit}"
