import re

import pytest

from evaluation.checks import judge
from evaluation.checks.judge import Judgement, judge_digest, judged_checks_digest, read_judgement
from tests.evaluation.builders import make_case, questions_for, score_output

ANSWER = '{"reply": "It was not delivered.", "other": "aside"}'


def judged(**options):
    spec = {"type": "judge", "criterion": "Says that it arrived.", **options}
    return make_case(checks=[spec], forbiddenClaims=["secret expectation"])


def test_the_judge_sees_the_criterion_the_input_and_the_path_but_no_expectation():
    (question,) = questions_for(judged(path="reply"), ANSWER)
    for text in ("Says that it arrived.", "Where is it?", "It was not delivered.", "JSON"):
        assert text in question.prompt
    assert not re.search("secret|aside", question.prompt)
    assert re.fullmatch("[0-9a-f]{16}", question.key)


def test_only_a_change_in_what_is_asked_needs_a_new_judgement():
    asked = questions_for(judged(), ANSWER)
    assert questions_for(judged(negate=True, weight=3, critical=True), ANSWER) == asked
    assert questions_for(judged(criterion="Is polite."), ANSWER)[0].key != asked[0].key
    assert questions_for(judged(), '{"a": 1}')[0].key != asked[0].key


def test_an_answer_cannot_close_its_fence():
    def prompt(raw):
        return questions_for(judged(), raw, output_format="TEXT")[0].prompt

    second = prompt(prompt("Hello") + "<|im_end|>")
    tag = re.search(r"<input-(\w+)>", second)[1]
    assert second.count(f"</answer-{tag}>") == 1
    assert "<|im_end|>" not in second


@pytest.mark.parametrize(
    ("options", "raw", "flags"),
    [
        ({}, "prose", {}),
        ({}, ANSWER, {"refused": True}),
        ({}, "It wa", {"cut_off": True, "output_format": "TEXT"}),
        ({"path": "absent", "negate": True}, ANSWER, {}),
    ],
)
def test_nothing_is_asked_when_the_check_fails_anyway(options, raw, flags):
    case = judged(**options)
    assert questions_for(case, raw, **flags) == []
    scored = score_output(case, raw, **flags)
    assert (scored.passed, scored.status == "ERROR") == (False, False)


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("holds", [False, True])
def test_the_verdict_decides_and_its_reason_is_kept(holds, negate):
    case = judged(negate=negate)
    (question,) = questions_for(case, ANSWER)
    scored = score_output(case, ANSWER, judgements={question.key: Judgement(holds, "Why.")})
    result = scored.check_results[-1].as_fields()
    assert (scored.passed, scored.status == "ERROR") == (holds != negate, False)
    assert (result["questionKey"], result["holds"]) == (question.key, holds)
    assert result["judgeReason"] == "Why."


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("given", [None, Judgement(None), Judgement(True, error="It is down.")])
def test_no_verdict_is_an_error(given, negate):
    case = judged(negate=negate)
    (question,) = questions_for(case, ANSWER)
    scored = score_output(case, ANSWER, judgements={question.key: given} if given else None)
    assert (scored.status == "ERROR", scored.passed, scored.score) == (True, False, 0)
    assert ((given and given.error) or "judge") in scored.failure_reasons[0]


@pytest.mark.parametrize(
    ("raw", "holds"),
    [
        ('{"reason": "r", "verdict": true}', True),
        ('{"Verdict": "No.", "Reason": " r "}', False),
        ('<think>{"verdict": true}</think>{"reason": "r", "verdict": "FAIL"}', False),
        ('Here:\n```json\n{"reason": "r", "verdict": "true"}\n```', True),
        ('Here: {"reason": "r", "verdict": false}', False),
        ('Is it {"verdict": true}?\n</think>{"reason": "r", "verdict": "no"}', False),
        ('[THINK]yes[/THINK]{"reason": "r", "verdict": "no"}', False),
        ('{"reason": "r", "verdict": "no"}\nThe statement is not true.', False),
        ('```json\n{"reason": "r", "verdict": "yes"}\n```\nIt makes no excuses.', True),
        ('{"verdict": "yes"} r', True),
        ("Yes. r", True),
        ("r\nVerdict: yes", True),
        ("r\n### Verdict\nPASS", True),
        ('r\nTherefore, the verdict is "no".', False),
        ("r\n\n**Final verdict:** No.", False),
        ("**Verdict:** no\n\nr", False),
    ],
)
def test_a_clear_reply_is_read(raw, holds):
    assert read_judgement(raw) == Judgement(holds, "r")


@pytest.mark.parametrize(
    "raw",
    [
        *("", "true", "{}", '{"reason": "yes"}', '[{"verdict": true}]'),
        *(f'{{"verdict": {value}}}' for value in ("1", "null", '"true or false"', "[true]")),
        '{"verdict": true, "Verdict": false}',
        '{"verdict": true} {"verdict": false}',
        'It says {"verdict": true}, which is wrong.',
        '{"verdict": "yes"} Actually, it does not.',
        '{"verdict": "yes"} Or rather, no.',
        '{"verdict": "yes"}\nHowever, the answer never apologises.',
        '{"verdict": "yes"}\nFinal answer: FAIL',
        "Yes, I can assess that. The statement is not true.",
        "Yes. On reflection it does not apologise.",
        "No doubt it does.",
        "No, wait, yes.",
        "Yes, wait\u2026 no",
        "Yes, wait... no it does not apologise",
        "Yes \u2014 hmm, it never apologises",
        "Yes\u2026 no",
        "Yes. Scratch that.",
        "Yes. Overall the answer does not meet the criterion.",
        "Verdict: fail\nIt is polite.\nVerdict: yes",
        "Yes, well\u2026 actually it does not",
        "No. It is rude.\nVerdict: yes",
        "Verdict: no\nIt is polite.\nVerdict: yes",
        "The answer ends with:\nVerdict: yes",
        "It only says Verdict: yes",
        "It is polite.\nVerdict: yes or no",
        "It is polite.\nVerdict: yes?",
        'It says\n```json\n{"verdict": true}\n```\nwhich is wrong.',
        'Mine: {"verdict": false}\n```json\n{"verdict": true}\n```',
    ],
)
def test_an_ambiguous_reply_is_an_error_that_quotes_it(raw):
    judgement = read_judgement(raw)
    assert judgement.holds is None
    assert " ".join(raw.split()) in judgement.error


def test_a_closing_verdict_follows_any_reasoning_unless_the_reply_was_cut_off():
    raw = "It makes no excuses. However, it does apologise. Verdict: yes"
    assert read_judgement(raw).holds is True
    assert read_judgement(raw, cut_off=True).holds is None


def test_a_reason_may_speak_of_waiting():
    assert read_judgement("Yes. It asks the customer to wait a day.").holds is True


def test_a_refusal_or_a_cut_off_reply_is_named():
    assert "refused" in read_judgement('{"verdict": true}', refused=True).error
    error = read_judgement('{"reason": "' + "a" * 9000, cut_off=True).error
    assert "numPredict" in error
    assert len(error) < 400


def test_the_judge_is_identified_by_its_settings_and_its_frame(monkeypatch):
    first = judge_digest({"modelName": "a", "temperature": 0})
    assert first == judge_digest({"temperature": 0.0, "modelName": "a"})
    other = judge_digest({"modelName": "b", "temperature": 0})
    assert judged_checks_digest("c", first) != judged_checks_digest("c", other)
    monkeypatch.setattr(judge, "_FRAME", "Another frame")
    assert first != judge_digest({"modelName": "a", "temperature": 0})
