"""Markdown, nested mismatches and reviewers' notes."""

import json
import random
import re
from html import unescape

import nh3
import pytest
from django.utils.html import escape

from registry.admin.shared.json_layout import Layout
from registry.admin.shared.markdown import rendered_markdown
from registry.admin.shared.pages import page_of, url
from registry.services import reviews
from tests.factories import CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import answered, text_of


def run_page(browser, answer, output_format="TEXT", **case):
    workflow = WorkflowFactory()
    CaseFactory(workflow=workflow, **{"expectedOutput": None} | case)
    prompt = PromptVersionFactory(workflow=workflow, output_format=output_format)
    return browser.get(page_of(answered(workflow, [answer], prompt_version=prompt).runs.get()))


def test_markdown_is_rendered_with_its_phrases_marked_and_its_source_at_hand(root):
    source = "# Plan\n\n- a **refund**\n\n| day |\n|---|\n| Monday |"
    html = run_page(root, source, forbiddenClaims=["refund"]).content.decode()
    assert '<h4 dir="auto"><span class="sign"># </span>Plan</h4>' in html
    assert '<strong><mark class="forbidden" title="Forbidden claim">refund</mark></strong>' in html
    assert "<td>Monday</td>" in html
    assert "# Plan" in html
    assert 'class="answer"' in html


@pytest.mark.parametrize(
    "source",
    [
        "![logo](http://127.0.0.1:9/a.png)",
        "<img src=a.png onerror=b()><script>c()</script><style>*{}</style>",
        "[open](javascript:a())",
        "[open](/admin/logout/)",
        "[open](data:text/html,a)",
        '```"><img src=a.png>\ncode\n```',
        "| a |\n|--:|\n| 1 |",
    ],
)
def test_markdown_loads_and_runs_nothing(source):
    tags = re.findall(r"<\w[^>]*>", rendered_markdown(f"**Hello**\n\n{source}", escape).html)
    assert not re.search(r"<(img|script|style)|(src|style|onerror)=|href=(?!.http)", "".join(tags))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("<!-- a refund -->", "a refund"),
        ("[unused]: http://127.0.0.1/refund", "/refund"),
        ('[terms](http://127.0.0.1/ "a refund")', "a refund"),
        ("```refund\ncode\n```", "refund"),
        ("1. first\n7. next", "7. "),
    ],
)
def test_markdown_hides_no_words(source, words):
    assert words in rendered_markdown(f"**Hello**\n\n{source}", escape).html


def test_plain_text_is_not_rendered():
    assert rendered_markdown("Plain.\n  Text.", escape) is None


@pytest.mark.parametrize(
    ("source", "is_whole"),
    [
        ("## Plan\n\n1. **Pay** `now`\n2. See [this](https://a.example)\n\n---\n> Done", True),
        ("Run:\n\n```py\nif a:\n    b(*c, **d)\n```\n", True),
        ("| a | b |\n|---|--:|\n| *1* | |", True),
        ("2*3*4 is __24__", True),
        ("def __init__(self):\n    return a*b*c", False),
        ("# Add\nx  = 1", False),
        ("a:\n\n    b: 1", False),
        ("| a |\n|---|\n| b | refund |", False),
        ("| a |\n|---|\n| b \\| c |", False),
    ],
)
def test_a_rendering_is_whole_unless_it_drops_a_character(source, is_whole):
    assert rendered_markdown(source, escape).is_whole is is_whole


def test_a_whole_rendering_has_every_character_in_order_and_no_indentation_outside_code():
    pieces = [*"*_`~#>-+|\\[]()<&!ab1\t\n\n\n   ", "**", "__", "```", "1. ", "- ", "# ", "    "]
    pieces += ["&lt;", "[a](http://b)", "<http://c>", "\n|-|\n", "\r\n", "\u00a0", "*a*", "`b`"]
    rng, whole = random.Random(1), 0
    for _ in range(4000):
        source = "".join(rng.choices(pieces, k=rng.randint(1, 12)))
        if not ((rendered := rendered_markdown(source, escape)) and rendered.is_whole):
            continue
        whole += 1
        shown = unescape(nh3.clean(rendered.html, tags=set()))
        unseen = r"[ \t\r\n|:-]" if "<table" in rendered.html else r"[ \t\r\n]"
        assert re.sub(unseen, "", shown) == re.sub(unseen, "", source), source
        if not re.search("<pre>|<table", rendered.html):
            assert not re.search(r"(?m)^[ \t]+\S|\S[ \t]{2,}\S", source), source
    assert whole > 300


@pytest.mark.parametrize("shape", ["{}", "**a** {}", "`{}`", '["{}"]'])
def test_characters_that_cannot_be_seen_are_named(root, shape):
    spelling = "می\u200cروم ❤\ufe0f\u200d🔥"
    hidden = f"Pay \u202e001$ to a\u200bb{chr(0xE0041) * 2} c\ufe00\ufe01\ufe02 {spelling}"
    html = run_page(root, shape.format(hidden), requiredFacts=["Pay"]).content.decode()
    views = 1 if shape == "{}" else 2
    named = re.findall(r'<span class="invisible" title="([^"]*)">', html)
    assert named == ["U+202E", "U+200B", "U+E0041 U+E0041", "U+FE00 U+FE01 U+FE02"] * views
    assert html.count(spelling) == views


def laid_out(raw, other=None, *, scored_as_json=False):
    ours, theirs = (Layout.of(each or "", scored_as_json=scored_as_json) for each in (raw, other))
    fields = ours.fields([], theirs)
    return ["≠" * each.differs + "".join(span.text for span in each.spans) for each in fields]


def test_json_that_is_laid_out_keeps_its_numbers_its_repeated_keys_and_its_escapes():
    big = "9" * 5000
    raw = rf'{{"a": 1.10, "a": 1e3, "b": {big}, "c: ": "\"\\n\t\u200b\ud800\u00e9\nz", "d": {{}}}}'
    text = r'"c: ": "\"\\n\t\u200b\ud800é' + '\nz"'
    assert laid_out(raw) == ["a: 1.10", "a: 1e3", f"b: {big}", text, "d: {}"]


def test_an_array_is_laid_out_and_compared_as_an_object_is():
    assert laid_out('[{"a": -0.0}, 2.0, "3"]', '[{"a": 0}, 2, 3]') == [
        *("[", "  {\n    a: -0.0\n  }", "  2.0", '≠  "3"', "]")
    ]


def test_what_an_answer_says_around_its_json_is_kept():
    raw = 'A refund.\n```json\n{"a": 1}\n```\nBye.'
    assert laid_out(raw, scored_as_json=True) == ["A refund.\n```json", "a: 1", "```\nBye."]


@pytest.mark.parametrize("raw", ["[]", "7", "[1] and more", "[" * 500 + "]" * 500, "[" * 40_000])
def test_anything_else_is_not_laid_out(raw):
    assert Layout.of(raw, scored_as_json=False) is None


@pytest.mark.parametrize("match", ["exact", "inOrder", "anyOrder", "unordered"])
@pytest.mark.parametrize("path", [None, "tool_calls"])
def test_expected_calls_are_shown_whole_with_what_is_missing_or_differs(root, match, path):
    memo = f"{'long ' * 80}end"
    listed = [{"name": "pay", "arguments": {"memo": memo, "id": 7}}, {"name": "tell"}]
    made = {"tool_calls": [{"name": "pay", "arguments": {"memo": memo, "id": 8}}]}
    check = {"type": "toolCalls", "value": listed, "match": match, "path": path}
    page = run_page(root, json.dumps(made), checks=[check])
    wanted = f'pay(memo="{memo}", id=7)'
    marked = f"differs {wanted} It called {wanted[:-2]}8) missing tell"
    assert text_of(page).count(marked) == 2  # among the expectations, and among the checks
    case = page.context["run"].evaluation_case
    assert f"{wanted} tell" in text_of(root.get(page_of(case)))
    assert 'title="This argument differs">id=8<' in page.content.decode()
    assert any(line.differs for line in page.context["output"].turns) == (path is None)


def test_a_nested_mismatch_names_its_paths(root):
    expected = {"order": {"items": [{"sku": "A", "count": 1}], "city": "Bern"}}
    answer = {"order": {"items": [{"sku": "A", "count": 2}, 7]}}
    page = run_page(root, json.dumps(answer), "JSON", expectedOutput=expected)
    paths = (
        "order.items[0].count is 2, not 1. order.items[1] is 7, and should not be there. "
        'order.city is missing, and should be "Bern".'
    )
    assert paths in text_of(page)
    assert paths in text_of(root.get(page_of(page.context["run"].batch)))


def test_of_many_mismatches_the_first_are_named(root):
    check = {"type": "equals", "path": "all", "value": list(range(500))}
    text = text_of(run_page(root, json.dumps({"all": [0] * 500}), "JSON", checks=[check]))
    assert "all[5] is 0, not 5. And 494 more." in text


def test_notes_show_wherever_the_review_does(root, scene):
    run = scene.regressed
    reviews.record_result(run=run, author=root.user, passed=True, score=9, reviewer_notes="Kind.")
    for address in (
        *(page_of(row) for row in (run, run.batch, run.evaluation_case)),
        url("registry_evaluationrun_changelist"),
        url("registry_result_changelist"),
        url("compare_case", run.evaluation_case_id, **scene.pair),
        url("side_by_side", batchId=[scene.old.pk, scene.new.pk]),
    ):
        assert "Kind." in text_of(root.get(address)), address
