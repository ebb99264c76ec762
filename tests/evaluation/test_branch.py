"""The branch that a run records, in a real repository under each CI's variables."""

import json
import os
import subprocess

import pytest

from evaluation.reports.report import new_origin

GITLAB = {"CI_MERGE_REQUEST_PROJECT_PATH": "us/app", "CI_DEFAULT_BRANCH": "trunk"}


@pytest.fixture
def branch(tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        line = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.run(line, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    git("init", "-b", "first")
    git("commit", "--allow-empty", "-m", "First")
    commit = git("rev-parse", "HEAD").strip()
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "CI_", "EVALREG_BR"))]:
        monkeypatch.delenv(name)

    def recorded(checked_out, variables):
        git("checkout", *(("-B", checked_out) if checked_out else ("--detach",)))
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(commit=commit))
        return new_origin([tmp_path / "suite.yaml"], []).get("branch")

    return recorded


def merge_request(source, project):
    names = ("CI_COMMIT_REF_NAME", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")
    return GITLAB | dict.fromkeys(names, source) | {"CI_MERGE_REQUEST_SOURCE_PROJECT_PATH": project}


@pytest.mark.parametrize(
    ("checked_out", "variables", "expected"),
    [
        ("修正/a", {}, "修正/a"),
        (None, {}, None),
        (None, {"EVALREG_BRANCH": "release"}, "release"),
        (
            None,
            {"GITHUB_HEAD_REF": "", "GITHUB_REF_NAME": "main", "GITHUB_SHA": "{commit}"},
            "main",
        ),
        (None, {"GITHUB_REF_NAME": "main", "GITHUB_SHA": "another"}, None),
        (None, {"GITHUB_HEAD_REF": "fix", "GITHUB_REF_NAME": "7/merge"}, "fix"),
        (None, {"GITHUB_HEAD_REF": "main", "GITHUB_REF_NAME": "7/merge"}, "pull-request:main"),
        (None, {"GITHUB_HEAD_REF": "trunk", "GITHUB_BASE_REF": "trunk"}, "pull-request:trunk"),
        ("main", {"GITHUB_HEAD_REF": "fix"}, "main"),
        (None, {"CI_COMMIT_REF_NAME": "trunk", "CI_COMMIT_SHA": "{commit}"}, "trunk"),
        (None, merge_request("fix", "us/app"), "fix"),
        (None, merge_request("trunk", "us/app"), "us/app:trunk"),
        (None, merge_request("main", "ada/app"), "ada/app:main"),
    ],
)
def test_the_branch_is_gits_or_else_the_jobs(branch, checked_out, variables, expected):
    assert branch(checked_out, variables) == expected


@pytest.mark.parametrize(
    ("checked_out", "source", "owner", "expected"),
    [
        (None, "fix", "us", "fix"),
        (None, "fix", "ada", "ada:fix"),
        (None, "main", "ada", "ada:main"),
        ("main", "main", "ada", "ada:main"),
        (None, "trunk", "us", "us:trunk"),
    ],
)
def test_no_pull_request_passes_for_main(branch, tmp_path, checked_out, source, owner, expected):
    head = {"repo": {"id": 1 if owner == "us" else 2}, "user": {"login": owner}}
    event = {"pull_request": {"head": head}, "repository": {"id": 1, "default_branch": "trunk"}}
    (path := tmp_path / "event.json").write_text(json.dumps(event))
    variables = {"GITHUB_HEAD_REF": source, "GITHUB_EVENT_PATH": str(path)}
    assert branch(checked_out, variables) == expected
