"""What a conversion cannot keep is named, and what it writes holds no secret."""

import json

import pytest
import yaml

from evaluation.casefiles import CaseFileError
from evaluation.suites.promptfoo.convert import convert

HAS_A = {"type": "contains", "value": "a"}
RUBRIC = {"type": "llm-rubric", "value": "Is kind"}
TEST = {"description": "first", "vars": {"q": "Hi"}, "assert": [HAS_A]}
CONFIG = {"prompts": ["Say {{q}}"], "providers": ["openai:chat:m"], "tests": [TEST]}


@pytest.fixture
def converted(tmp_path):
    def run(files=(), **changes):
        for name, content in dict(files).items():
            (tmp_path / name).write_bytes(content)
        (tmp_path / "config.json").write_text(json.dumps(CONFIG | changes))
        return convert(tmp_path / "config.json")

    return run


def cases(conversion):
    return yaml.safe_load(conversion.files["promptfoo.cases.yaml"])


def in_test(**keys):
    return {"tests": [TEST, TEST | {"description": "second"} | keys]}


def asserting(*assertions):
    return in_test(**{"assert": [HAS_A, *assertions]})


def beside(key, entry):
    return {key: [*CONFIG[key], entry]}


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"scenarios": [{}]}, "'scenarios'"),
        ({"defaulTest": {}}, "Did you mean 'defaultTest'"),
        ({"evaluateOptions": {"delay": 5}}, "'delay'"),
        ({"defaultTest": {"assertScoringFunction": "file://a.js"}}, "'assertScoringFunction'"),
        (beside("prompts", "{% for a in b %}{{a}}{% endfor %}"), "loops"),
        (beside("prompts", "{{q | upper}}"), "filters"),
        (beside("prompts", "{{env.HOME}}"), "environment"),
        (beside("prompts", "file://make.py:prompt"), "no code"),
        (beside("prompts", '[{"role": "assistant", "content": "{{q}}"}]'), "last turn"),
        (beside("prompts", {"raw": "{{q}}", "config": {"seed": 1}}), "'config'"),
        (beside("providers", "openai:embedding:small"), "not a chat model"),
        (beside("providers", {"id": "openai:m", "transform": "output.a"}), "transform"),
        (beside("providers", {"id": "openai:m", "config": {"tools": []}}), "'tools'"),
        (beside("providers", {"id": "openai:m", "config": {"temperature": "0"}}), "a number"),
        (beside("tests", "file://make.js"), "no code"),
        (beside("tests", "https://example.invalid/tests.csv"), "local file"),
        (in_test(asserts=[]), "Did you mean 'assert'"),
        (in_test(options={"transform": "output.trim()"}), "options.transform"),
        (in_test(options={"rubricPrompt": "Grade"}), "'rubricPrompt'"),
        (in_test(provider="openai:other"), "It has provider"),
        (in_test(vars={"q": {"a": 1}}), "[object Object]"),
        (in_test(vars={"q": "file://cat.png"}), "not text"),
        (in_test(vars={"q": "{{q}}"}), "names itself"),
        (in_test(vars={"q": "Hi", "assert": [HAS_A]}), "beside vars"),
        (in_test(threshold=0), "The threshold"),
        (in_test(threshold=0.5, **{"assert": [HAS_A, HAS_A]}), "The threshold"),
        (in_test(threshold=0.7, **{"assert": [HAS_A, HAS_A | {"weight": 3}]}), "The threshold"),
        (asserting({"type": "assert-set", "threshold": 0.5, "assert": [HAS_A] * 2}), "threshold"),
        (asserting({"type": "latency", "threshold": 5}), "latencyP95Ms"),
        (asserting({"type": "icontain", "value": "a"}), "Did you mean 'icontains'"),
        (asserting({"type": "not-contains", "value": "a"}), "opposite"),
        (asserting(HAS_A | {"weight": 0}), "weight 0"),
        (asserting(HAS_A | {"transform": "output[0]"}), "transform"),
        (asserting(HAS_A | {"normalizeUnicode": True}), "'normalizeUnicode'"),
        (asserting(HAS_A | {"metric": "a/b"}), "The metric"),
        (asserting(HAS_A | {"value": "{{absent}}"}), "matches every text"),
        (asserting({"type": "regex", "value": r"\Aa"}), "something else in JavaScript"),
        (asserting({"type": "regex", "value": "(?i)a"}), "something else in JavaScript"),
        (asserting({"type": "is-json", "value": {"format": "uri"}}), "would not be checked"),
        (asserting({"$ref": "other.yaml#/a"}), "$ref"),
        (asserting({"type": "factuality", "value": "{{absent}}"}), "blank"),
        (beside("providers", "groq:responses:m"), "not a chat model"),
        (asserting(RUBRIC | {"provider": "openai:j", "threshold": 0.9}), "'threshold'"),
        (asserting(RUBRIC | {"provider": "vertex:j"}), "The grader and every assertion"),
        (asserting(*(RUBRIC | {"provider": f"openai:{j}"} for j in "ab")), "one judge"),
    ],
)
def test_what_has_no_equivalent_is_named_and_the_rest_is_kept(converted, changes, said):
    conversion = converted(**changes)

    (remark,) = conversion.losses.left_out
    assert said in remark
    assert said in " ".join(conversion.files[conversion.record].decode().split())
    first = next(text for name, text in conversion.files.items() if name.endswith("cases.yaml"))
    assert yaml.safe_load(first)[0]["checks"] == [{"type": "regex", "value": "a"}]


def test_a_transform_of_every_answer_leaves_no_suite(converted):
    assert converted(defaultTest={"options": {"transform": "output.a"}}).suites == []


def test_weights_metrics_metadata_and_unused_vars_are_kept(converted):
    test = {
        "description": "first",
        "vars": {"q": "Hi", "right": "a"},
        "metadata": {"topic": ["x", "y"], "why": "one, two"},
        "assert": [HAS_A | {"weight": 2, "metric": "has {{right}}"}],
    }
    conversion = converted(
        tests=[test, test | {"description": "First"}], evaluateOptions={"repeat": 3}
    )

    first, second = cases(conversion)
    assert first == {
        "name": "first",
        "inputPayload": {"q": "Hi"},
        "reference": {"right": "a"},
        "checks": [{"type": "regex", "value": "a", "weight": 2, "metric": "has a"}],
        "tags": ["topic=x", "topic=y"],
        "notes": '{"why": "one, two"}',
    }
    assert second["name"] == "First (2)"
    assert yaml.safe_load(conversion.files["promptfoo.yaml"])["repeats"] == 3


def suite(conversion):
    return yaml.safe_load(conversion.files[conversion.suites[0]])


def test_with_no_grader_the_first_provider_judges_and_that_is_said(converted):
    first = {"id": "openai:chat:m", "config": {"temperature": 1, "stop": ["."]}}

    conversion = converted(providers=[first, "ollama:other"], **asserting(RUBRIC))

    assert suite(conversion)["judge"] == {
        "provider": "OPENAI_COMPATIBLE",
        "modelName": "m",
        "endpoint": "openai",
        "temperature": 0,
    }
    assert cases(conversion)[1]["checks"][1] == {"type": "judge", "criterion": "Is kind"}
    assert not conversion.losses.left_out
    assert "No grader is named" in conversion.losses.differences.text()


def test_a_named_grader_judges_the_assertions_that_name_none(converted):
    named = RUBRIC | {"value": "Is brief", "provider": "anthropic:j"}

    assert suite(converted(**asserting(RUBRIC, named)))["judge"]["modelName"] == "j"


def test_the_cases_outlive_the_last_provider_and_a_rubric_with_no_judge_is_named(converted):
    conversion = converted(providers=["bedrock:m"], **asserting(RUBRIC))

    assert suite(conversion)["provider"] == "MANUAL"
    assert [case["checks"] for case in cases(conversion)] == [[HAS_A | {"type": "regex"}]] * 2
    provider, grader = conversion.losses.left_out
    assert "'bedrock:m'" in provider
    assert "None is named" in grader


def test_another_vendors_key_and_address_are_its_own(converted):
    conversion = converted(providers=["openrouter:vendor/m:free"])

    assert (suite(conversion)["endpoint"], suite(conversion)["modelName"]) == (
        "openrouter",
        "vendor/m:free",
    )
    assert "https://openrouter.ai/api/v1" in conversion.losses.differences.text()


def test_with_no_prompt_the_var_named_prompt_is_sent(converted):
    conversion = converted(prompts=None, tests=[TEST | {"vars": {"prompt": "Hi"}}])

    assert conversion.files["promptfoo.prompt.txt"] == b"{{prompt}}"
    assert cases(conversion)[0]["inputPayload"] == {"prompt": "Hi"}


def test_too_many_calls_at_a_time_are_lowered_with_a_word(converted):
    conversion = converted(evaluateOptions={"maxConcurrency": 100})

    assert suite(conversion)["concurrency"] == 64
    assert "At most 64 calls" in conversion.losses.differences.text()


def test_no_key_is_written(converted):
    config = {"apiBaseUrl": "https://me:hush@gpu:8000/v1?key=hush", "apiKey": "hush"}
    providers = [{"id": "openai:m", "config": config | {"headers": {"a": "hush"}}}, "http://hush"]

    written = b"".join(converted(providers=providers, env={"KEY": "hush"}).files.values())

    assert b"EVALREG_ENDPOINT_GPU_8000_HEADERS" in written
    assert b"hush" not in written


def test_a_table_reads_the_same_as_a_spreadsheet_saves_it(converted):
    clean = "q,__expected\ncafé,contains: a\n"
    saved = "q;__expected ;\r\ncafé;contains: a;\r\n;;\r\n".encode("utf-8-sig")
    files = {"t.csv": clean.encode(), "U.CSV": saved}

    results = [cases(converted(files, tests=name)) for name in files]

    assert results[0] == results[1]
    assert results[0] == [{"inputPayload": {"q": "café"}, "checks": [HAS_A | {"type": "regex"}]}]


def test_a_tables_other_assertions_and_columns_are_named(converted):
    table = b"q,__expected1,__expected2,_expected3\nHi,similar(0.8):Hello,fn:output,a\n"

    left_out = " ".join(converted({"t.csv": table}, tests="file://t.csv").losses.left_out)

    assert all(name in left_out for name in ("'similar'", "'javascript'", "'_expected3'"))


@pytest.mark.parametrize(
    ("changes", "table", "said"),
    [
        ({"prompts": None, "tests": None}, b"", "not a promptfoo configuration"),
        ({"tests": "t.csv"}, b"q,__expected\nHi,a,b\n", "line 2: The cells do not line up"),
        ({"tests": "t.csv"}, b"q,__expected,__expected\nHi,a,b\n", "Two columns"),
        ({"evaluateOptions": {"repeat": 1000}}, b"", "key 'repeats'"),
    ],
)
def test_a_broken_file_is_refused(converted, changes, table, said):
    with pytest.raises(CaseFileError, match=said):
        converted({"t.csv": table}, **changes)


@pytest.mark.parametrize(
    "name",
    [
        *("openai:transcription:whisper-1", "openai:video:sora-2", "openai:chatkit:wf_1"),
        *("openai:codex-sdk", "openai:codex", "openai:tts-1", "openai:speech:m", "openai:dall-e-3"),
        *("openai:text-embedding-3-small", "openai:omni-moderation-latest", "openai:gpt-image-1"),
        *("openai:gpt-realtime", "openai:gpt-4o-audio-preview", "openai:gpt-3.5-turbo-instruct"),
        *("openai:davinci-002", "openai:completion", "openai:assistant:a", "openai:newkind:m"),
        *("anthropic:claude-agent-sdk", "anthropic:claude-code", "anthropic:completion:claude-2"),
        *("ollama:embeddings:m", "ollama:nomic-embed-text", "groq:whisper-large-v3"),
        *("togetherai:completion:m", "togetherai:black-forest-labs/FLUX.1-schnell"),
    ],
)
def test_a_provider_that_is_no_chat_model_is_named_and_not_converted(converted, name):
    conversion = converted(**beside("providers", name))

    (remark,) = conversion.losses.left_out
    assert f"'{name}' is not a chat model" in remark
    assert len(conversion.suites) == 1


@pytest.mark.parametrize(
    "provider",
    [
        *("openai:gpt-5-codex", "openai:codex-mini-latest", "openai:ft:gpt-4o:org::id"),
        *("ollama:llama3.2:3b", "ollama:mistral:instruct", "openrouter:meta/llama-3:free"),
        *("anthropic:claude-opus-4-6", "togetherai:meta-llama/Llama-3-8B-Instruct"),
        *("openai:chat:my-image-captioner", "groq:openai/gpt-oss-120b"),
        {"id": "openai:mistral:7b", "config": {"apiBaseUrl": "http://localhost/v1"}},
    ],
)
def test_a_chat_model_is_converted_whatever_its_name_resembles(converted, provider):
    conversion = converted(providers=[provider])

    assert conversion.has_model
    assert not conversion.losses.left_out
