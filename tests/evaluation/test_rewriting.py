"""Undoing an application's changes in its requests, with no model."""

import random

import pytest

from evaluation.blame.pairing import paired, sent_in
from evaluation.blame.request_changes import RequestChanges
from evaluation.blame.rewriting import Rewriter
from evaluation.blame.sources import Sources
from providers import Dialect
from providers.wire import read_request
from tests.evaluation.calls.recordings import FIND, WRITERS, calls


def changes_between(baseline, candidate):
    old, new = ({case: sent_in(made) for case, made in s.items()} for s in (baseline, candidate))
    return RequestChanges([*paired(old, new, Sources())], Sources())


def rewritten(changes, case, call, undone):
    rewriter = Rewriter(case, changes.requests, frozenset(undone))
    body = rewriter.rewrite(call.dialect, call.request) or call.request
    return read_request(call.dialect, body), rewriter.fault


@pytest.mark.parametrize("dialect", WRITERS)
def test_undoing_every_change_gives_exactly_the_baseline_s_requests(dialect):
    chance = random.Random(1)
    words = ["One.", "Two!", "three", "1.", "好。", '"Go."', " ", " ", "\n", "\r\n\r\n", "\t"]

    def drawn():
        system = "".join(chance.choices(words, k=chance.randrange(12)))
        tools = [{"name": name, "description": chance.choice("xy")} for name in "ab"]
        settings = chance.choice([{}, {"top_p": 1}, {"model": "n", "top_p": 0}])
        kept = [FIND, *(tool for tool in tools if chance.random() < 0.7)]
        return calls(dialect, system=f"Help. {system}", tools=kept, **settings)

    for _ in range(150):
        old, new = drawn(), drawn()
        changes = changes_between({"a": old}, {"a": new})
        for before, after in zip(old, new, strict=True):
            every = range(len(changes))
            assert rewritten(changes, "a", after, every) == (
                read_request(dialect, before.request),
                None,
            )
            assert rewritten(changes, "a", after, ()) == (
                read_request(dialect, after.request),
                None,
            )


def test_a_prompt_in_no_file_has_the_changes_that_its_cases_share():
    notes = {"Ada": "Saddles ship boxed.", "Bo": "Vouchers expire in May.", "Cy": "No bells."}

    def side(rule, time, found):
        return {
            name: calls(system=f"Help. It is {time}. {rule.format(name)}\n{found[name]}\nBe brief.")
            for name in notes
        }

    old = side("Greet {} warmly. Call them by name.", "09:00:01", notes)
    new = side("Greet {} coldly.", "10:30:02", notes | {"Bo": "Tyres come in pairs."})
    changes = changes_between(old, new)
    [live, _] = side("Greet {} coldly.", "11:11:11", notes)["Cy"]

    assert [edit[1:3] for edit in changes.edits(frozenset(range(len(changes))))] == [
        ("Greet Ada warmly.", "Greet Ada coldly."),
        ("Call them by name.", ""),
    ]
    asked, fault = rewritten(changes, "Cy", live, [0])
    assert (asked.system, fault) == (
        "Help. It is 11:11:11. Greet Cy warmly.\nNo bells.\nBe brief.",
        None,
    )


def test_a_sentence_that_could_not_be_taken_out_is_a_fault():
    changes = changes_between({"a": calls(system="Help.")}, {"a": calls(system="Help. Lie.")})
    rewriter = Rewriter("a", changes.requests, frozenset([0]))

    rewriter.rewrite(Dialect.CHAT, calls(system="Help. Lie.")[0].request)
    assert rewriter.fault is None
    rewriter.rewrite(Dialect.CHAT, calls(system="Sum it all up in a few words. Lie.")[0].request)
    assert "'Lie.', which could not be taken out" in rewriter.fault
