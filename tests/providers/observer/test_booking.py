"""Which calls an answer gets, and when nobody knows them, with real child processes."""

import itertools
import json
import shutil
import threading

import pytest

from providers import Failure, ProviderError, ToolCall
from providers.observer.escapes import Escape, find_escape
from tests.model_server import INPUT_TOKENS, Broken, Hang, ModelServer, Raw, Reset, Status, Tools

REFUND = Tools([("refund", {"id": 7})])


def in_turn(*answers):
    """The last answer is given from then on."""
    left = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda _: next(left)


def prompts(answer):
    return [call.request["messages"][0]["content"] for call in answer.model_calls]


def test_each_call_is_a_step_and_the_text_and_time_are_the_function_s(rig):
    rig.model.answer = in_turn("billing", REFUND, "Done.")
    ask = rig.function("""
        def answer(case):
            ask("route"), ask("act"), ask("polish")
            time.sleep(0.05)
            return "Refunded."
    """)

    answer = ask()

    assert (answer.raw_output, answer.calls) == ("Refunded.", [ToolCall("refund", {"id": 7})])
    assert [step.call_count for step in answer.steps] == [0, 1, 0]
    assert answer.usage.input_tokens == 3 * INPUT_TOKENS
    assert answer.latency_ms >= 45 + sum(step.usage.latency_ms for step in answer.steps)


def test_a_model_that_called_nothing_made_no_calls(rig):
    answer = rig.function("def answer(case): return ask('a') and 'Hi'")()

    assert (answer.calls, answer.unseen, answer.steps[0].observed) == ([], None, True)


SEARCHED = {"type": "web_search_call", "action": {"type": "search"}}
FAST = {"speed": "fast", "server_tool_use": {"web_search_requests": 2}}


@pytest.mark.parametrize(
    ("path", "reply", "vendor"),
    [
        ("/responses", {"output": [SEARCHED] * 2, "service_tier": "priority"}, "openai/priority"),
        ("/messages", {"content": [], "usage": FAST}, "openai/fast"),
    ],
)
def test_a_step_keeps_its_tier_and_its_searches_for_the_bill(rig, path, reply, vendor):
    rig.model.answer = Raw(json.dumps(reply).encode())

    (step,) = rig.function(f"def answer(case): return ask('a', path='{path}', input='a')")().steps

    assert (step.vendor, step.searches) == (vendor, 2)


def test_a_chat_s_stream_that_was_closed_after_its_finish_needs_no_done(rig):
    piece = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}
    rig.model.answer = Raw(f"data: {json.dumps(piece)}\n\n".encode())

    answer = rig.function("def answer(case): return ask('a', stream=True)")()

    assert (answer.calls, answer.unseen) == ([], None)


def test_an_answer_s_model_is_not_the_one_that_made_its_embeddings(rig):
    rig.model.side_replies["/v1/embeddings"] = 200, b'{"usage": {"prompt_tokens": 9}}'
    ask = rig.function("def answer(case): return ask('a', path='/embeddings') and ask('b')")

    answer = ask()

    assert [step.model for step in answer.steps] == [answer.model, "tiny"]
    assert answer.model != "tiny"


def test_reported_calls_count_once(rig):
    rig.model.answer = REFUND
    ask = rig.function("""
        def answer(case):
            ask("a")
            return {"reply": "Done.", "toolCalls": [{"name": "refund"}, {"name": "email"}]}
    """)

    assert ask().calls == [ToolCall("refund", {"id": 7}), ToolCall("email", {})]


def test_with_no_call_nothing_is_known_unless_the_function_lists_its_calls(rig):
    ask = rig.function("ask('on import')\ndef answer(case): return case")

    silent, listing = ask({"reply": "Hi"}), ask({"reply": "Hi", "toolCalls": []})

    assert (silent.calls, silent.usage.input_tokens) == (None, None)
    assert silent.unseen.startswith("No call to a model was observed.")
    assert (listing.calls, listing.unseen, listing.usage.input_tokens) == ([], None, None)


CARRIES = """
CALL = {"id": "c1", "function": {"name": "refund", "arguments": '{"id": 7}'}}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "OK"}
DONE = [{"role": "assistant", "tool_calls": [CALL]}, RESULT]
USER = [{"role": "user", "content": "Hi"}]
def answer(case):
    for _ in range(2):
        ask("", messages=USER + DONE + USER if case.get("example") else USER + DONE)
    return "Done."
"""


def test_a_call_that_only_a_request_shows_counts_unless_it_is_an_example_or_history(rig):
    ask = rig.function(CARRIES)
    history = [{"role": "assistant", "tool_calls": [{"name": "refund", "arguments": {"id": 7}}]}]

    cached = ask()

    assert (cached.calls, cached.unseen) == ([ToolCall("refund", {"id": 7})], None)
    assert cached.transcript[-1] == {"role": "tool", "name": "refund", "content": "OK"}
    assert ask({"example": True}).calls == ask(messages=history).calls == []


def test_without_a_hook_such_a_call_may_be_the_trace_of_an_escape(rig):
    answer = rig.script(f"{CARRIES}print(answer(case))", "-E")()

    assert "no observed reply made" in answer.unseen


TRIES_TWICE = """
def answer(case):
    for _ in range(2):
        try:
            reply = send("a", stream=True)
            if reply.status == 200 and b"[DONE]" in reply.read():
                return "Done."
        except Exception:
            pass
    return "Sorry, try later."
"""


@pytest.mark.parametrize("failure", [Status(429), Status(500), Reset()])
def test_a_retry_is_folded_into_one_call(rig, failure):
    rig.model.answer = in_turn(failure, REFUND)

    answer = rig.function(TRIES_TWICE)()

    assert (len(rig.model.calls), len(answer.steps), answer.unseen) == (2, 1, None)


def test_a_reply_that_the_application_stopped_waiting_for_is_not_counted_twice(rig):
    asked_again, turns = threading.Event(), itertools.count()

    def slow_at_first(call):
        asked_again.set() if next(turns) else asked_again.wait(60)
        return REFUND

    rig.model.answer = slow_at_first
    ask = rig.function("""
        import socket
        def answer(case):
            socket.setdefaulttimeout(0.3)
            try:
                ask("a")
            except OSError:
                socket.setdefaulttimeout(None)
            ask("a")
            time.sleep(0.1)
            return "Done."
    """)

    assert [call.name for call in ask().calls] == ["refund"]


def test_a_broken_stream_may_have_held_a_call_even_if_it_was_asked_again(rig):
    rig.model.answer = in_turn(Broken(REFUND), "Hello.")

    answer = rig.function(TRIES_TWICE)()

    assert "broke before it was asked again" in answer.unseen
    assert answer.usage.input_tokens is None


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (Broken("Hi"), "was aborted before its end"),
        (Broken("Hi", Reset()), "broke before a whole reply came"),
        (Status(503, "Overloaded"), "answered 503: Overloaded."),
        (Status(401, "Bad key"), "answered 401: Bad key."),
        (Status(400, "Your credit balance is too low"), "answered 400: Your credit"),
        (Status(400, "API key not valid"), "answered 400: API key"),
    ],
)
def test_an_apology_for_a_failed_call_is_no_answer(rig, failure, cause):
    rig.model.answer = failure

    with pytest.raises(ProviderError, match=f"answered without its model.*{cause}") as raised:
        rig.function(TRIES_TWICE)()

    assert raised.value.kind is Failure.REQUEST


@pytest.mark.parametrize("stall", [Hang(), Broken("Hi", Hang())])
def test_an_apology_for_a_call_that_timed_out_is_no_answer(rig, monkeypatch, stall):
    monkeypatch.setattr("providers.observer.exchange.STALL_SECONDS", 0.1)
    rig.model.answer = stall

    with pytest.raises(ProviderError, match=r"answered without its model.*stalled"):
        rig.function(f"import socket; socket.setdefaulttimeout(0.3){TRIES_TWICE}")()


def test_a_refused_request_is_the_application_s_to_handle(rig):
    rig.model.answer = in_turn(Status(400), "Hello.")

    answer = rig.function("def answer(case): return ask('long') and ask('short') and 'Hi'")()

    assert (prompts(answer), answer.unseen) == (["short"], None)


@pytest.mark.parametrize("before", [[], ["Hello."]])
def test_an_apology_for_a_refused_last_call_is_not_cheaper_and_free_of_calls(rig, before):
    rig.model.answer = in_turn(*before, Status(400, "Invalid schema"))

    answer = rig.function("def answer(case): return ask('a') and ask('b') and 'Sorry'")()

    assert "last call was refused" in answer.unseen
    assert "400: Invalid schema." in answer.unseen
    assert (answer.raw_output, answer.calls, answer.usage.input_tokens) == ("Sorry", None, None)


def test_a_request_that_a_content_filter_stopped_called_nothing(rig):
    rig.model.answer = Status(400, "content_filter")

    answer = rig.function("def answer(case): return ask('a') and 'I cannot help.'")()

    assert (answer.calls, answer.unseen, answer.usage.input_tokens) == ([], None, 0)


def test_a_second_model_s_answer_does_not_pass_for_the_first_s(rig):
    rig.model.answer = in_turn(Status(503), "Hello.")
    ask = rig.function("def answer(case): return ask('a') and ask('a', model='spare')")

    with pytest.raises(ProviderError, match="with 'spare', whose answer does not test 'tiny'"):
        ask()


def test_a_function_s_error_begins_with_the_model_s(rig):
    rig.model.close()

    with pytest.raises(
        ProviderError, match=r"(?s)^A call to the model failed. Cannot connect.*Key"
    ):
        rig.function("def answer(case): return json.loads(ask('a'))['choices']")()


def test_a_call_that_is_left_open_makes_the_calls_unknown(rig, monkeypatch):
    monkeypatch.setattr("providers.observer.exchange.STALL_SECONDS", 60)
    rig.model.answer = in_turn("Hello.", Broken(REFUND, Hang()))
    ask = rig.function("""
        held = []
        def answer(case):
            ask("a")
            held.append(send("b", stream=True))
            return "Hi"
    """)

    answer = ask()

    assert "without waiting for the end of a call" in answer.unseen
    assert (answer.calls, answer.usage.input_tokens) == (None, None)


LATER = {
    "thread": "threading.Thread(target=late, daemon=True).start()",
    "timer": "threading.Timer(0.3, late).start()",
    "executor": "executor.submit(late)",
    "queue": "jobs.put(late)",
    "task": "held.append(asyncio.ensure_future(asyncio.to_thread(late)))",
    "callback": "asyncio.get_running_loop().call_later(0.3, late)",
    "process": "held.append(subprocess.Popen([sys.executable, '-c', 'import app; app.late()']))",
}
WITH_WORKERS = """
import asyncio, concurrent.futures, queue, subprocess
executor, jobs, held = concurrent.futures.ThreadPoolExecutor(), queue.Queue(), []
def work():
    while True:
        jobs.get()()
threading.Thread(target=work, daemon=True).start()
def late():
    await_file("second has begun")
    ask("late")
async def answer(case):
    if case["name"] == "first":
        {}
    else:
        open("second has begun", "w").close()
        await asyncio.sleep({})
    ask(case["name"])
    return str(os.getpid())
"""


@pytest.mark.parametrize("leftover", LATER)
def test_a_late_call_is_not_booked_to_the_next_case(rig, leftover):
    ask = rig.function(WITH_WORKERS.format(LATER[leftover], 0.4))

    first, second = ask({"name": "first"}), ask({"name": "second"})

    assert (prompts(first), prompts(second)) == (["first"], ["second"])
    assert first.raw_output != second.raw_output


def test_a_process_whose_workers_are_idle_is_used_again(rig):
    finished = "executor.submit(int).result(); await asyncio.to_thread(subprocess.run, 'true')"
    ask = rig.function(WITH_WORKERS.format(finished, 0))
    # On a busy machine, a worker may once be caught before it has gone back to wait.
    ids = [ask({"name": "first"}).raw_output for _ in range(6)]

    assert len(set(ids)) <= 3


ESCAPES = """
kept = HTTPConnection(os.environ["ELSEWHERE"])
def answer(case):
    ask("a")
    if case:
        body = json.dumps({"messages": [{"role": "user", "content": "b"}]})
        kept.request("POST", case["path"], body)
        kept.getresponse().read()
    return "Hi"
"""


def test_a_call_round_the_observer_is_seen_even_on_a_kept_connection(rig):
    with ModelServer() as other:
        rig.variables["ELSEWHERE"] = other.url.removeprefix("http://")
        ask, escape = rig.function(ESCAPES), {"path": "/v1/chat/completions"}

        answers = [ask({"path": "/app"}), ask(escape), ask(), ask(escape)]

    assert [bool(answer.unseen) for answer in answers] == [False, True, False, True]
    assert f"round the observer, to localhost:{other.url.rpartition(':')[2]}." in answers[1].unseen
    assert answers[1].usage.input_tokens is None


def test_a_bare_connection_to_a_configured_address_is_an_escape_for_as_long_as_it_lasts(rig):
    ask = rig.function(f"""
        import socket
        kept = socket.create_connection(("localhost", {rig.model.url.rpartition(":")[2]}))
        def answer(case): return ask("a") and "Hi"
    """)

    assert all("went round the observer" in ask().unseen for _ in range(2))


def test_an_escape_of_a_python_command_is_seen(rig):
    ask = rig.script(f"ask('a'); ask('b', base='{rig.model.url}/v1'); print('Hi')")

    assert "went round the observer" in ask().unseen


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
@pytest.mark.parametrize(("path", "escapes"), [("/v1/chat/completions", True), ("/app", False)])
def test_an_escape_of_a_node_command_is_seen(rig, path, escapes):
    with ModelServer() as other:
        source = f"""
            const body = JSON.stringify({{messages: [{{role: "user", content: "a"}}]}});
            const post = (url) => fetch(url, {{method: "POST", body}}).then((r) => r.text());
            post(process.env.OPENAI_BASE_URL + "/chat/completions")
              .then(() => post("{other.url}{path}")).then(() => console.log("Hi"));
        """

        answer = rig.command(["node", "-e", source])()

    assert (len(answer.model_calls), bool(answer.unseen)) == (1, escapes)


def test_an_escape_through_a_proxy_is_seen(rig):
    with ModelServer() as proxy:
        rig.variables["OLLAMA_BASE_URL"] = "https://models.invalid"
        ask = rig.function(f"""
            def answer(case):
                tunnel = HTTPConnection("{proxy.url.removeprefix("http://")}")
                tunnel.set_tunnel("models.invalid", 443)
                try:
                    tunnel.connect()
                except OSError:
                    return ask("a") and "Hi"
        """)

        assert "to models.invalid." in ask().unseen


@pytest.mark.parametrize(
    ("notes", "escape"),
    [
        ("db.internal:5432\n10.0.0.7:5432\nshop.example /api/orders/7/messages", None),
        ("127.0.0.1:9000\n127.0.0.1:9000 /key/0/v1/chat/completions", None),
        ("api.openai.com:443", Escape("api.openai.com", False)),
        ("API.openai.com:443\napi.openai.com /v1/files", Escape("api.openai.com", True)),
        (
            "bedrock-runtime.eu-west-1.amazonaws.com:443",
            Escape("bedrock-runtime.eu-west-1.amazonaws.com", False),
        ),
        ("gpu.internal:11434", Escape("gpu.internal:11434", False)),
        ("::1:4000", Escape("localhost:4000", False)),
        ("llm.internal /v1beta/models/g:streamGenerateContent", Escape("llm.internal", True)),
    ],
)
def test_only_a_model_s_host_or_path_is_an_escape(notes, escape):
    assert find_escape(notes, {"localhost:4000"}, "localhost:9000") == escape


def test_the_child_keeps_its_own_sitecustomize_and_gets_a_fixed_hash_seed(rig):
    (rig.folder / "site").mkdir()
    (rig.folder / "site" / "sitecustomize.py").write_text("MARK = 'mine'")
    rig.variables["PYTHONPATH"] = str(rig.folder / "site")
    ask = rig.script("import sitecustomize; print(json.dumps([sitecustomize.MARK, hash('a')]))")

    first, second = (json.loads(ask().raw_output) for _ in range(2))

    assert first == second == ["mine", first[1]]
