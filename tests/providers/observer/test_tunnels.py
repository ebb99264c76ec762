"""A program that no hook can see into. Python's `-I` stands for another language."""

import shutil
import ssl
from http.client import HTTPConnection

import pytest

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

    assert {name for name, value in variables.items() if f"{seat.token}@" in value} == replaced


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_node_keeps_its_own_proxy(rig):
    rig.variables["HTTPS_PROXY"] = "http://localhost:1"
    source = "console.log(process.env.HTTPS_PROXY, process.env.https_proxy)"

    assert rig.command(["node", "-e", source])().raw_output == "http://localhost:1 undefined"
