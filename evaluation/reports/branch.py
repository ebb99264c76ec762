"""The branch that a run belongs to, which git cannot tell in CI."""

import json
import os
from pathlib import Path

DETACHED = "HEAD"
"""What git calls a commit that is checked out with no branch. No branch may have this name."""
USUAL_MAIN = ("main", "master")


def branch_of(commit: str, checked_out: str) -> str:
    """The branch's name, or "" if nothing tells it. `checked_out` is what git says."""
    if named := os.environ.get("EVALREG_BRANCH", "").strip():
        return named
    source, name = _github_request() or _gitlab_request() or (None, "")
    # A job may check out a fork's branch under its own name, which may be main.
    if source and checked_out in (DETACHED, source):
        return name
    if checked_out != DETACHED:
        return checked_out
    # A job that runs for main, as on a comment, may check out any other commit.
    for ref, sha in (("GITHUB_REF_NAME", "GITHUB_SHA"), ("CI_COMMIT_REF_NAME", "CI_COMMIT_SHA")):
        if os.environ.get(ref) and os.environ.get(sha, commit) == commit:
            return os.environ[ref]
    return ""


def _github_request() -> tuple[str, str] | None:
    """A pull request's branch, and the name that its runs go under."""
    if not (source := os.environ.get("GITHUB_HEAD_REF")):
        return None
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        head, target = event["pull_request"]["head"], event["repository"]
        own = head["repo"]["id"] == target["id"] and source != target["default_branch"]
        owner = head["user"]["login"]
    except (KeyError, OSError, TypeError, ValueError):  # A container may lack the event's file.
        own, owner = source != os.environ.get("GITHUB_BASE_REF"), "pull-request"
    return source, _name(source, owner, own=own)


def _gitlab_request() -> tuple[str, str] | None:
    if not (source := os.environ.get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")):
        return None
    project = os.environ.get("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH", "merge-request")
    own = project == os.environ.get("CI_MERGE_REQUEST_PROJECT_PATH", project)
    own = own and source != os.environ.get("CI_DEFAULT_BRANCH")
    return source, _name(source, project, own=own)


def _name(source: str, owner: str, *, own: bool) -> str:
    """No request may pass for the main branch, nor a fork's for one of ours. Git allows no ":"."""
    return source if own and source not in USUAL_MAIN else f"{owner}:{source}"
