"""The product as a user gets it: installed, and run far from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
import requests
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests import processes

ROOT = Path(__file__).parents[2]
PACKAGES = {"config", "evaluation", "providers", "registry"}


def downloads(way):
    wanted = os.environ.get("EVALREG_TEST_INSTALLS") in (way, "1")
    return pytest.mark.skipif(not wanted, reason=f"EVALREG_TEST_INSTALLS is neither 1 nor {way}")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, because setuptools ships whatever an earlier build left in the checkout."""
    copy = tmp_path_factory.mktemp("build") / "source"
    litter = (".*", "__pycache__", "*.egg-info", "build", "dist", "venv", "node_modules")
    return shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(*litter))


@pytest.fixture(scope="module")
def wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", source, cwd=source.parent)
    [built] = source.glob("dist/*.whl")
    return built


def install(way, wheel, folder):
    """Makes a new environment in `folder` and returns its Python."""
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    pip = (sys.executable, "-m", "pip", "--python", python, "install", "--no-compile")
    if way == "offline":
        run(*pip, "--no-index", "--no-deps", wheel, cwd=folder)
        # Borrows our dependencies. Python reads no .pth file in a folder added this way, so the
        # editable install of the checkout stays out of reach.
        [site] = folder.glob("lib/python*/site-packages")
        (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    else:
        run(*pip, wheel if way == "wheel" else f"git+{ROOT.as_uri()}", cwd=folder)
    return python


def test_the_wheel_holds_the_four_packages_whole_and_nothing_else(source, wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}

    assert shipped == {
        path.relative_to(source).as_posix()
        for package in PACKAGES
        for path in (source / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    for folder in ("templates", "static", "data"):
        assert any(name.startswith(f"registry/{folder}/") for name in shipped)


@pytest.mark.parametrize(
    "way",
    [
        "offline",
        pytest.param("wheel", marks=downloads("wheel")),
        # The development tools can hide a dependency that only PostgreSQL or Redis needs.
        pytest.param("git", marks=[downloads("git"), pytest.mark.postgres]),
    ],
)
def test_an_install_works_in_an_empty_folder(way, request, deployment, tmp_path, monkeypatch):
    wheel = None if way == "git" else request.getfixturevalue("wheel")
    python = install(way, wheel, tmp_path / "venv")
    for package in PACKAGES:
        found = run(python, "-c", f"import {package}; print({package}.__file__)", cwd=tmp_path)
        assert Path(found).is_relative_to(tmp_path / "venv")
    monkeypatch.setattr(processes, "EVALREG", str(python.with_name("evalreg")))
    deployment.env.pop("PYTHONPATH", None)

    server = deployment.serve("--example")
    printed = dict(re.findall(r"^(\w[\w ]*): +(.+)$", server.output(), re.MULTILINE))
    browser = requests.Session()

    def load(url):
        """A page, once all its styles and scripts have been served too."""
        page = browser.get(url)
        assert page.status_code == 200
        assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page.text)
        assert any(asset.endswith(".css") for asset in assets)
        for asset in assets:
            assert browser.get(server.url + asset).status_code == 200, asset
        return page

    assert "swagger-ui-bundle.js" in load(printed["Swagger UI"]).text
    document = browser.get(f"{server.url}/v3/api-docs")
    assert document.status_code == 200, server.output()
    assert "/api/workflows" in document.json()["paths"]

    login = load(printed["Example"])
    form = {"username": "admin", "password": printed["Login"].split()[2]}
    browser.post(login.url, form | {"csrfmiddlewaretoken": browser.cookies["evalreg_csrf"]})
    assert "delivered to a locker" in load(printed["Example"]).text

    comparison = requests.get(printed["As JSON"]).json()
    workflow = f"{printed['API']}/{comparison['workflowId']}"
    prompt = requests.get(f"{workflow}/prompt-versions").json()[0]
    body = {"promptVersionId": prompt["id"], "modelName": "scripted"}
    created = requests.post(f"{workflow}/evaluation-batches", json=body).json()
    batch = f"{workflow}/evaluation-batches/{created['id']}"
    processes.eventually(lambda: requests.get(batch).json()["completedAt"])
    ended = requests.get(batch).json()
    assert (ended["completedRuns"], ended["erroredRuns"]) == (20, 0)
    assert list(deployment.folder.iterdir()) == []


def test_every_dependency_is_pinned_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [re.fullmatch(r"([\w.-]+)==([\w.]+)", line) for line in lines if line[0] != "#"]
    assert all(pins), "constraints.txt holds only names and versions."
    versions = {canonicalize_name(pin[1]): pin[2] for pin in pins}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    for needed in map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]
    ):
        if needed.marker and not needed.marker.evaluate():
            continue  # `make constraints` pins only what this platform installs
        version = versions.get(canonicalize_name(needed.name))
        assert version, f"{needed.name} has no pin. Run make constraints."
        assert version in needed.specifier


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_explains_an_old_python(tmp_path):
    old = tmp_path / "python"
    old.write_text(
        "#!/bin/sh\n"
        '[ "$1" = --version ] && echo Python 3.10.9 && exit\n'
        f'exec "{sys.executable}" -c "import sys; sys.version_info = (3, 10, 9); $2"\n'
    )
    old.chmod(0o755)

    command = ["make", "run", f"PYTHON={old}", f"VENV={tmp_path / 'venv'}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)

    assert done.returncode != 0
    assert "needs Python 3.11 or newer" in done.stderr
    assert "Python 3.10.9" in done.stderr
