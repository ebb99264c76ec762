import pytest

from providers import Failure, Request
from tests.model_server import Drip, Raw, Reset, Status
from tests.providers.helpers import QUESTION, failure, raw_json

pytestmark = pytest.mark.usefixtures("quick_backoff")


def test_sends_only_what_was_given_and_forbids_silent_truncation(server, client_for):
    client_for("OLLAMA", key="").complete(Request("Hi", json_output=False))
    [call] = server.calls
    assert call.body == {
        "model": "tiny",
        "messages": [{"role": "user", "content": "Hi"}],
        "stream": False,
        "think": False,
        "truncate": False,
        "shift": False,
        "options": {},
    }
    assert "Authorization" not in call.headers


def test_sends_every_setting(server, client_for):
    config = {"numPredict": 5, "contextWindow": 512, "topP": 0.5, "topK": 0, "seed": 0}
    client = client_for("OLLAMA", temperature=0, think=True, team="a", **config)
    client.complete(Request("Hi", "Be brief"))
    [call] = server.calls
    assert (call.system, call.body["format"], call.body["think"]) == ("Be brief", "json", True)
    assert call.body["options"] == {
        "temperature": 0,
        "num_predict": 5,
        "num_ctx": 512,
        "top_p": 0.5,
        "top_k": 0,
        "seed": 0,
    }


def test_each_repeat_has_its_own_lasting_seed(server, client_for):
    client = client_for("OLLAMA", seed=42)
    for repeat in range(50):
        client.complete(Request("Hi", repeat=repeat))
    seeds = [call.body["options"]["seed"] for call in server.calls]
    assert seeds[:2] == [42, 506952155]  # baselines depend on these staying the same
    assert len(set(seeds)) == 50


def test_thinking_is_not_the_answer(server, client_for):
    message = {"content": "", "thinking": "Hmm"}
    server.answer = raw_json({"message": message, "done": True, "done_reason": "length"})
    reply = client_for("OLLAMA").complete(QUESTION)
    assert (reply.text, reply.cut_off) == ("", True)


@pytest.mark.parametrize("count", [None, 0, -1, True, "7", 1.5, 2**40, {}])
def test_garbage_counts_are_unknown(server, client_for, count):
    counts = {"prompt_eval_count": count, "eval_count": count}
    server.answer = raw_json({"message": {"content": "a"}, "done": True, **counts})
    reply = client_for("OLLAMA").complete(QUESTION)
    assert (reply.input_tokens, reply.output_tokens) == (None, None)


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (Status(404, "model 'tiny' not found"), Failure.SETUP, "ollama pull tiny"),
        (Status(404, "404 page not found"), Failure.SETUP, "EVALREG_ENDPOINT_TEST_URL"),
        (Status(400, '"tiny" does not support thinking'), Failure.SETUP, "runConfig.think"),
        (Status(400, '"tiny" does not support chat'), Failure.SETUP, "model name"),
        (Status(400, "the input exceeds the context length"), Failure.REQUEST, "contextWindow"),
        (raw_json({"message": {"content": "{"}, "done": False}), Failure.TRANSIENT, "aborted"),
        (raw_json({"error": "runner stopped"}), Failure.TRANSIENT, "runner stopped"),
    ],
)
def test_failures_say_what_to_do(server, client_for, answer, kind, words):
    server.answer = answer
    error = failure(client_for("OLLAMA"))
    assert error.kind is kind
    assert words in str(error)


def test_model_version_is_the_digest_of_the_implied_tag(server, client_for):
    server.models = {"tiny:7b": "other", "Tiny:latest": "abc123"}
    assert client_for("OLLAMA").model_version() == "abc123"
    assert client_for("OPENAI").model_version() is None
    assert server.calls == []


@pytest.mark.parametrize("tags", [None, Status(500), Raw(b'{"models": [1]}'), Reset(), Drip()])
def test_model_version_is_none_when_it_cannot_be_had(server, client_for, tags):
    server.tags = tags
    assert client_for("OLLAMA", timeoutSeconds=0.1).model_version() is None
