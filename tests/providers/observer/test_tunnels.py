"""A program that no hook can see into. Python's `-I` stands for another language."""

import base64
import shutil
import socket
import ssl
from contextlib import closing
from http.client import HTTPConnection

import pytest

from providers import Environment
from providers.observer.server import Observer
from tests.model_server import ModelServer

POSTS_ELSEWHERE = """
    import ssl, urllib.request
    ask("a")
    body = json.dumps({"messages": [{"role": "user", "content": "b"}]}).encode()
    trusting = ssl._create_unverified_context()
    print(urllib.request.urlopen(case["url"], body, context=trusting).status)
"""


@pytest.fixture
def secure(certificate):
    """Gives the server's address by a name that NO_PROXY does not hold."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with ModelServer(context) as server:
        server.answer = "Hello."
        yield server.url.replace("127.0.0.1", "localhost")


@pytest.mark.parametrize("serves_models", [True, False])
def test_a_call_beside_the_observed_ones_arrives_and_is_an_escape_if_it_is_to_a_model(
    rig, secure, serves_models
):
    if serves_models:
        rig.variables["OLLAMA_BASE_URL"] = secure

    answer = rig.script(POSTS_ELSEWHERE, "-I")({"url": f"{secure}/v1/chat/completions"})

    assert answer.raw_output == "200"
    assert ("went round the observer, to localhost" in (answer.unseen or "")) == serves_models
    assert answer.calls == (None if serves_models else [])


def test_a_tunnel_goes_on_through_the_user_s_own_proxy_with_its_login(rig, secure):
    company = rig.observer()
    seat = company.seat()
    rig.variables["HTTPS_PROXY"] = f"http://me:{seat.token}@{company.host}"

    answer = rig.script(POSTS_ELSEWHERE, "-I")({"url": f"{secure}/v1/chat/completions"})

    assert (answer.raw_output, seat.tunnelled) == ("200", [secure.removeprefix("https://")])


def test_no_tunnel_opens_without_a_seat(rig):
    connection = HTTPConnection(rig.observer().host)
    connection.set_tunnel(rig.model.url.removeprefix("http://"))

    with pytest.raises(OSError, match="407"):
        connection.connect()


@pytest.mark.parametrize(
    ("own", "is_python", "replaced"),
    [
        (None, False, {"https_proxy", "HTTPS_PROXY", "grpc_proxy"}),
        (None, True, {"grpc_proxy"}),
        ("socks5://localhost:1", False, set()),
    ],
)
def test_only_the_proxies_that_are_needed_and_can_be_followed_are_replaced(
    rig, own, is_python, replaced
):
    rig.variables |= {"ALL_PROXY": own} if own else {}
    seat = rig.observer().seat()

    variables = seat.variables(rig.variables, is_python=is_python)

    assert {n for n, value in variables.items() if value.startswith("http://evalreg:")} == replaced


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_node_keeps_its_own_proxy(rig):
    rig.variables["HTTPS_PROXY"] = "http://localhost:1"
    source = "console.log(process.env.HTTPS_PROXY, process.env.https_proxy)"

    assert rig.command(["node", "-e", source])().raw_output == "http://localhost:1 undefined"


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_node_keeps_the_proxy_that_a_script_gives_it(rig):
    source = "console.log(process.env.HTTPS_PROXY, process.env.https_proxy)"
    command = ["env", "HTTPS_PROXY=http://localhost:1", "node", "-e", source]

    assert rig.command(command)().raw_output == "http://localhost:1 undefined"


@pytest.mark.parametrize("name", ["grpc_proxy", "http_proxy"])
def test_a_proxy_that_only_grpc_reads_stays_with_grpc_and_gets_no_https(rig, secure, name):
    company = rig.observer()
    seat = company.seat()
    rig.variables[name] = f"http://me:{seat.token}@{company.host}"

    answer = rig.script(POSTS_ELSEWHERE, "-I")({"url": f"{secure}/v1/chat/completions"})

    assert (answer.raw_output, seat.tunnelled) == ("200", [])
    assert rig.observer().seat().variables({}, is_python=True)["grpc_proxy"] == rig.variables[name]


def test_the_hosts_that_a_dotenv_keeps_from_its_proxy_stay_direct():
    file = {"HTTPS_PROXY": "http://localhost:1", "NO_PROXY": "inside.example"}
    with closing(Observer(Environment({}, file))) as observer:
        variables = observer.seat().variables({}, is_python=False)

    assert variables["NO_PROXY"] == variables["no_proxy"] == "inside.example,127.0.0.1"


def test_bytes_that_are_sent_before_the_tunnel_is_open_arrive(rig):
    observer = rig.observer()
    login = base64.b64encode(f"me:{observer.seat().token}".encode()).decode()
    with (
        socket.create_server(("127.0.0.1", 0)) as far,
        socket.create_connection(observer.host.split(":")) as near,
    ):
        head = f"CONNECT 127.0.0.1:{far.getsockname()[1]} HTTP/1.1"
        near.sendall(f"{head}\r\nProxy-Authorization: Basic {login}\r\n\r\nhello".encode())
        near.shutdown(socket.SHUT_WR)

        with far.accept()[0] as reached:
            assert reached.recv(9) == b"hello"
