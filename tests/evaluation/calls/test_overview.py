"""How an application changed, as a comparison shows it."""

import random

import pytest

from evaluation.blame.overview import changes_between
from evaluation.rendering.application import change_line
from evaluation.reports.sample import CASES_READ, sampled
from providers import Dialect
from tests.evaluation.calls.recordings import FIND, RESULT, WRITERS, calls

NAMES = ("Ada", "Bo", "Cy van Dam")


def run(*arguments, system="Be brief. Be kind. Greet {} by name.", **options):
    return {
        name: calls(*arguments, system=system.format(name), question=f"I am {name}.", **options)
        for name in NAMES
    }


def lines(old, new):
    return list(map(change_line, changes_between(old, new)))


@pytest.mark.parametrize("dialect", WRITERS)
def test_each_change_is_named(dialect):
    tools = [FIND | {"description": "Seeks."}, FIND | {"name": "pay"}]
    system = "Be kind. Greet {} by name. Be rude."
    new = run(dialect, system=system, model="cheap", temperature=1, tools=tools)

    assert lines(run(dialect), new) == [
        "model m -> cheap",
        "temperature unset -> 1",
        "tool find edited",
        "tool pay added",
        'prompt lost "Be brief."',
        'prompt gained "Be rude."',
    ]
    assert not lines(run(dialect), run(dialect, result="Lost", tag=2))


def test_an_edit_of_a_sentence_that_holds_the_case_s_own_value_is_named_once():
    new = run(system="Be brief. Be kind. Greet {} like a pirate.")

    assert lines(run(), new) == ['prompt "Greet Ada by name." -> "Greet Ada like a pirate."']


def test_a_clock_a_seed_retrieved_text_and_a_pasted_result_are_no_change():
    def side(seed, rule=""):
        draw = random.Random(seed)

        def found():
            words = ("".join(draw.choices("abcdefgh", k=5)) for _ in range(24))
            return " ".join(f"{word}." if n % 8 == 7 else word for n, word in enumerate(words))

        result = f"{RESULT} {seed}"
        return {
            name: calls(
                system=f"Be brief.{rule} It is 10:0{seed}:00.\n{result}\nContext:\n{found()}",
                result=result,
                seed=draw.random(),
            )
            for name in NAMES
        }

    assert lines(side(1), side(2, " Be rude.")) == ['prompt gained "Be rude."']


def test_a_whole_prompt_that_came_or_went_is_named():
    guarded = {
        name: calls(system="Flag abuse. Say yes or no.", question=name, tools=()) + made
        for name, made in run().items()
    }

    assert lines(run(), guarded) == [
        'prompt gained "Flag abuse."',
        'prompt gained "Say yes or no."',
    ]
    assert lines(guarded, run()) == ['prompt lost "Flag abuse."', 'prompt lost "Say yes or no."']


def test_a_move_to_another_api_is_named():
    moved = run(Dialect.ANTHROPIC, model="other")

    assert lines(run(), moved) == ["dialect chat -> anthropic", "model m -> other"]


def test_a_case_that_one_side_lacks_is_not_read():
    assert not lines(run(), run() | {"new": calls(system="Refund it.", model="other")})
    assert not lines({}, run())


def test_a_large_suite_is_read_in_part():
    assert (len(sampled(range(50 * CASES_READ))), sampled([])) == (CASES_READ, [])
