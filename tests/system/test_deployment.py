"""The Compose file's commands, run without Docker, and the list of variables."""

import ast
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
import yaml

from evaluation.engine.engine import GRACE_SECONDS
from evaluation.engine.environment import read_environment
from providers import ModelSettings, setup_fault
from tests.processes import POSTGRES, REDIS, eventually

ROOT = Path(__file__).parents[2]
COMPOSE = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
LISTED = set(re.findall(r"^(?:# )?([A-Z_]+)=", (ROOT / ".env.example").read_text(), re.MULTILINE))

# Calls that take a variable's name: os.environ.get, env.switch, Variables and the like.
READERS = re.compile(r"(^|\.)(environ|environment|env)\.\w+$|(^|\.)getenv$|^(Variables|seconds)$")
# Made up at run time, or read by requests.
INDIRECT = {f"EVALREG_ENDPOINT_MY_SERVER_{name}" for name in ("URL", "KEY", "HEADERS", "PATH")}
INDIRECT |= {f"EVALREG_WEBHOOK_MY_CHAT_{name}" for name in ("URL", "SECRET")}
INDIRECT |= {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
# These belong to other programs, or evalreg sets them itself.
NOT_SETTINGS = {"DJANGO_SETTINGS_MODULE", "PYTHONPATH", "EVALREG_CONNECTIONS"}
NOT_SETTINGS |= {"GITHUB_ACTIONS", "GITHUB_WORKSPACE", "AZURE_OPENAI_ENDPOINT"}
NOT_SETTINGS |= {"GITHUB_HEAD_REF", "GITHUB_BASE_REF", "GITHUB_EVENT_PATH", "CI_DEFAULT_BRANCH"}
NOT_SETTINGS |= {f"CI_MERGE_REQUEST_{name}" for name in ("PROJECT_PATH", "SOURCE_PROJECT_PATH")}
NOT_SETTINGS |= {"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"}

needs_services = pytest.mark.skipif(
    not (POSTGRES and REDIS), reason="EVALREG_TEST_DATABASE_URL and _BROKER_URL are not set"
)


def names_read_by(node):
    match node:
        case ast.Call() if READERS.search(ast.unparse(node.func)):
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
        case ast.Subscript(ctx=ast.Load()) if ast.unparse(node.value).endswith("environ"):
            given = [node.slice]
        case ast.Compare() if ast.unparse(node.comparators[0]).endswith("environ"):
            given = [node.left]
        case ast.keyword(arg="envvar"):
            given = [node.value]
        case _:
            given = []
    texts = [str(each.value) for each in given if isinstance(each, ast.Constant)]
    return [text for text in texts if re.fullmatch(r"[A-Z][A-Z_]+", text)]


def test_env_example_lists_exactly_the_variables_that_are_read():
    read = {
        name
        for package in ("config", "evaluation", "providers", "registry")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        for name in names_read_by(node)
    }
    read |= set(re.findall(r"\$\{(\w+)", COMPOSE)) | INDIRECT

    assert read - NOT_SETTINGS == LISTED


def test_the_docs_explain_every_variable():
    page = (ROOT / "docs" / "reference" / "configuration.md").read_text()
    general = [re.sub("MY_SERVER|MY_CHAT", "<NAME>", name) for name in LISTED]

    assert [name for name in general if f"`{name}`" not in page] == []


def test_compose_is_safe_by_default():
    assert int(SERVICES["worker"]["stop_grace_period"].removesuffix("s")) > GRACE_SECONDS
    assert SERVICES["web"]["environment"]["EVALREG_REQUIRE_AUTH"] == "true"
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["web"]
    password = SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD"]
    assert password.startswith("${EVALREG_POSTGRES_PASSWORD:?")
    assert "\nEVALREG_POSTGRES_PASSWORD=\n" in (ROOT / ".env.example").read_text()


@pytest.mark.parametrize(
    ("shell", "file", "refused"),
    [({"KEY"}, {"URL"}, True), ({"KEY", "URL"}, {"URL"}, False), (set(), {"KEY", "URL"}, False)],
)
def test_compose_sends_no_key_from_the_shell_to_an_address_from_its_file(
    monkeypatch, tmp_path, shell, file, refused
):
    def values(kinds, source):
        every = {"KEY": ("OPENAI_API_KEY", source), "URL": ("OPENAI_BASE_URL", f"{source}.invalid")}
        return dict(every[kind] for kind in kinds)

    from_file = values(file, "file")
    seen = from_file | values(shell, "shell")
    written = SERVICES["worker"]["environment"].items()
    filled = {k: re.sub(r"\$\{(\w+).*", lambda m: seen.get(m[1], ""), v) for k, v in written}
    monkeypatch.setattr(os, "environ", from_file | filled)
    monkeypatch.chdir(tmp_path)

    environment = read_environment()

    assert {name: environment.get(name) for name in seen} == seen
    assert bool(setup_fault(ModelSettings("OPENAI", "m"), environment)) == refused


def test_the_containers_get_the_hosts_certificates_and_can_read_their_health_check():
    for service in (SERVICES["web"], SERVICES["worker"]):
        mount, environment = service["volumes"][-1], service["environment"]
        assert mount["source"].startswith("${REQUESTS_CA_BUNDLE:-")
        assert (environment["SSL_CERT_FILE"], environment["REQUESTS_CA_BUNDLE"]) == (
            mount["target"],
            "",
        )
    assert "COPY --chown=evalreg scripts/healthcheck.py" in (ROOT / "Dockerfile").read_text()


def healthy(name, env=None, swaps=None):
    """Runs a service's health check, with its ports and hosts swapped for the test's."""
    swaps = {"python": sys.executable} | (swaps or {})
    _, *command = (str(swaps.get(word, word)) for word in SERVICES[name]["healthcheck"]["test"])
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode == 0


@needs_services
@pytest.mark.parametrize(("name", "usual_port"), [("postgres", "5432"), ("redis", "6379")])
def test_a_stores_health_check_passes_and_fails(name, usual_port):
    port = urlsplit(POSTGRES if name == "postgres" else REDIS).port or usual_port
    assert healthy(name, swaps={usual_port: port})

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert not healthy(name, swaps={usual_port: closed.getsockname()[1]})


@needs_services
def test_the_web_and_worker_commands_finish_a_batch_and_report_their_health(deployment):
    env = deployment.env
    env["EVALREG_REQUIRE_AUTH"] = SERVICES["web"]["environment"]["EVALREG_REQUIRE_AUTH"]
    web_command = [word.replace("0.0.0.0", "127.0.0.1") for word in SERVICES["web"]["command"]]
    assert web_command[:2] == ["evalreg", "serve"]
    web = deployment.serve(*web_command[2:])
    port = {"8080": urlsplit(web.url).port}
    assert healthy("web", env, port)
    assert not healthy("worker", env)
    assert requests.get(f"{web.url}/api/workflows").status_code == 401

    # As in Compose, the worker shares no folder with the web service.
    home = str(deployment.root / "worker")
    worker = deployment.start(*SERVICES["worker"]["command"][1:], EVALREG_HOME=home)
    eventually(lambda: requests.get(f"{web.url}/healthz").json()["status"] == "UP")
    assert healthy("worker", env)
    token = deployment.run("token", "create", "ci", "--group", "editor").stdout.strip()
    smoke = [sys.executable, "scripts/smoke.py", "batch", "--url", web.url, "--model", "scripted"]
    subprocess.run(smoke, cwd=ROOT, env=os.environ | {"EVALREG_TOKEN": token}, check=True)

    for process in (worker, web):
        process.terminate()
        assert process.wait(60) == 0
    assert not healthy("worker", env)
    assert not healthy("web", env, port)
