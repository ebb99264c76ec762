import subprocess

import pytest

from evaluation.reports.report import new_origin
from evaluation.reports.repository import commit_address, web_address

SHOP = "https://git.example/acme/shop"


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("https://git.example/acme/shop.git\n", SHOP),
        ("HTTPS://Git.Example/acme/shop/", SHOP),
        ("https://ci:s3c@ret@git.example/acme/shop.git", SHOP),
        ("https://git.example/acme/shop.git?token=secret#secret", SHOP),
        ("git@git.example:acme/shop.git", SHOP),
        ("ssh://git@git.example:2222/acme/shop.git", SHOP),
        ("http://gitea:3000/a/b/c.git", "http://gitea:3000/a/b/c"),
        ("https://ci:sec/ret@git.example/acme/shop", None),
        ("https://sec/ret@git.example/acme/shop", None),
        ("git@work:acme/shop.git", None),
        ("/srv/git/shop.git", None),
        ("C:/git/shop", None),
        ("file:///srv/git/shop", None),
        ("javascript:alert(1)//git.example/shop", None),
        ("//git.example/shop", None),
        ('https://git.example/"onclick="a', None),
        (f"{SHOP}{'p' * 300}", None),
        ({"url": SHOP}, None),
    ],
)
def test_a_remote_becomes_a_web_address_with_no_credentials(remote, address):
    assert web_address(remote) == address


def test_only_a_digest_is_linked_as_a_commit():
    assert commit_address(SHOP, "0f3a9c1") == f"{SHOP}/commit/0f3a9c1"
    assert commit_address("git@bitbucket.org:a/b", "0f3a9c1").endswith("/a/b/commits/0f3a9c1")
    assert commit_address(SHOP, "../../settings") is None
    assert commit_address(None, "0f3a9c1") is None


def test_a_run_records_the_address_from_ci_or_else_from_its_remote(tmp_path, monkeypatch):
    def git(*arguments):
        author = ("-c", "user.name=a", "-c", "user.email=a@example.com")
        subprocess.run(["git", *author, *arguments], cwd=tmp_path, check=True, capture_output=True)

    def origin():
        return new_origin([tmp_path / "suite.yaml"], [])

    git("init")
    git("commit", "--allow-empty", "-m", "Start")
    assert "repository" not in origin()
    git("remote", "add", "origin", "https://ci:secret@git.example/acme/shop.git")
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://hub.example")
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/site")
    monkeypatch.setenv("GITHUB_SHA", "the commit of another checkout")
    monkeypatch.setenv("CI_PROJECT_URL", "https://lab.example/acme/site")
    assert origin()["repository"] == SHOP
    monkeypatch.setenv("CI_COMMIT_SHA", commit := origin()["commit"])
    assert origin()["repository"] == "https://lab.example/acme/site"
    monkeypatch.setenv("GITHUB_SHA", commit)
    assert origin()["repository"] == "https://hub.example/acme/site"
