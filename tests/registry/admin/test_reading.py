"""Markdown, nested mismatches and reviewers' notes."""

import json
import re

import pytest
from django.utils.html import escape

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
    assert '<h4 dir="auto">Plan</h4>' in html
    assert '<strong><mark class="forbidden" title="Forbidden claim">refund</mark></strong>' in html
    assert "<td>Monday</td>" in html
    assert "# Plan" in html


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
    tags = re.findall(r"<\w[^>]*>", rendered_markdown(f"**Hello**\n\n{source}", escape))
    assert not re.search(r"<(img|script|style)|(src|style|onerror)=|href=(?!.http)", "".join(tags))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("<!-- a refund -->", "a refund"),
        ("[unused]: http://127.0.0.1/refund", "/refund"),
        ('[terms](http://127.0.0.1/ "a refund")', "a refund"),
        ("```refund\ncode\n```", "refund"),
        ("1. first\n7. next", 'value="7"'),
    ],
)
def test_markdown_hides_no_words(source, words):
    assert words in rendered_markdown(f"**Hello**\n\n{source}", escape)


@pytest.mark.parametrize("source", ["Plain.\nText.", "2*3*4 is 24", "| a |\n|---|\n| b | refund |"])
def test_the_source_is_shown_where_rendering_would_add_nothing_or_lose_something(source):
    assert rendered_markdown(source, escape) is None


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
