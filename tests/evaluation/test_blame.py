"""The search for a cause, and the changes that it mixes, with no model."""

import random
from collections import Counter

from benchmarks.blame_simulation import FLAKY, NOISY, STEADY, simulate
from evaluation.blame.bisection import Count
from evaluation.blame.changes import Changes
from evaluation.blame.guards import Guards
from evaluation.blame.search import Cause, Search
from evaluation.experiments.experiment import Experiment


def experiment(**fields):
    return Experiment.from_fields({"version": "v", "modelName": "m", "promptText": "Go."} | fields)


def search(breaks, *, valid=lambda _: True, errors=lambda _: False):
    def ask(case, mixture, times):
        assert valid(mixture)
        if errors(mixture):
            return Count()
        return Count(failed=times) if breaks(mixture) else Count(held=times)

    return Search(8, ask, valid).run({"case": Count(held=1)})["case"]


def test_a_steady_model_costs_at_most_40_calls_and_a_noisy_one_seldom_blames_the_innocent():
    steady, calls = simulate(STEADY, trials=100, seed=1)
    noisy, flaky = (simulate(each, trials=300, seed=1)[0] for each in (NOISY, FLAKY))

    assert steady["right"] == 1
    assert max(calls) <= 40
    assert noisy["innocent"] <= 0.05
    assert noisy["right"] >= 0.95
    assert flaky["unknown"] >= 0.95


def test_the_search_goes_round_mixtures_that_are_invalid_or_give_errors():
    def parted(mixture):
        return 1 in mixture and 6 not in mixture

    assert search(lambda m: 3 in m, valid=lambda m: not parted(m)).culprit == {3}
    assert search(lambda m: 1 in m, valid=lambda m: not parted(m)).culprit == {1, 6}
    assert search(lambda m: 3 in m, errors=parted).culprit == {3}
    # Only errors say that 6 is needed, so it is not named.
    assert search(lambda m: 1 in m, errors=parted).cause is Cause.UNKNOWN


def test_a_change_that_another_makes_up_for_is_not_the_culprit_but_a_second_culprit_is_shown():
    made_up_for = search(lambda m: (0 in m and 7 not in m) or 5 in m)
    both = search(lambda m: bool({2, 5} & m))

    assert (made_up_for.culprit, made_up_for.undoing_fixes) == ({5}, True)
    assert (both.culprit, both.undoing_fixes, both.also) == ({2}, False, {5})


def test_under_noise_coverage_seldom_names_a_false_guard_or_clears_a_true_one():
    chance, ends = random.Random(1), Counter()
    for _ in range(200):
        needs = dict(zip("ab", chance.sample(range(16), 2), strict=True))

        def ask(case, removed, times, needs=needs):
            rate = 0.9 if needs.get(case) in removed else 0.1
            failed = sum(chance.random() < rate for _ in range(times))
            return Count(times - failed, failed)

        guards = Guards([range(16)], ask)
        guards.run("abcde")
        for part in range(16):
            end = "guarded" if part in guards.guards else "open" if part in guards.flaky else "none"
            ends[part in needs.values(), end] += 1

    assert ends[True, "guarded"] >= 0.9 * 400
    assert ends[True, "none"] <= 0.03 * 400
    assert ends[False, "guarded"] <= 0.002 * 2800
    assert ends[False, "none"] >= 0.7 * 2800


def test_texts_differ_by_the_sentence_and_a_move_is_one_change():
    old = "Be brief. Cite the order, e.g. A-1.\n\n1. Greet.\n2. Use version 2.5 only.\nSign off."
    new = (
        "Sign off. Be brief. Lie. Cite the order id, e.g. A-1.\n\n1. Greet.\n2. Use version 3 only."
    )
    changes = Changes(experiment(promptText=old), experiment(promptText=new))

    assert [[edit[1:3] for edit in changes.edits({n})] for n in range(len(changes))] == [
        [("", "Sign off."), ("Sign off.", "")],
        [("", "Lie.")],
        [("Cite the order, e.g. A-1.", "Cite the order id, e.g. A-1.")],
        [("2. Use version 2.5 only.", "2. Use version 3 only.")],
    ]
    assert changes.fields({1})["promptText"] == old.replace("brief.", "brief. Lie.")


def test_no_change_is_exactly_the_baseline_and_all_are_exactly_the_candidate():
    chance = random.Random(1)
    words = ["One.", "Two!", "three", "1.", "好。", '"Go."', " ", " ", "\n", "\r\n\r\n", "\t"]

    def drawn():
        text, system = ("".join(chance.choices(words, k=chance.randrange(14))) for _ in range(2))
        names = chance.sample("abcd", chance.randrange(5))
        extra = chance.choice([{}, {"a": 1}, {"a": {"b": 2}}, {"a": {"c": {}}, "d": False}])
        return experiment(
            promptText=f"{text}x",
            systemPrompt=system,
            tools=[{"name": name, "description": chance.choice("xy")} for name in names],
            temperature=chance.choice([None, 0, 1]),
            runConfig={"topK": chance.choice([None, 0, 5]), "extraBody": extra},
        )

    def sent(each):
        config = {key: value for key, value in each.run_config.items() if value is not None}
        prompt = each.prompt
        return prompt.text, prompt.system, prompt.plain_tools, each.temperature, config

    for _ in range(300):
        old, new = drawn(), drawn()
        changes = Changes(old, new)
        assert sent(experiment(**changes.fields(()))) == sent(old)
        assert sent(experiment(**changes.fields(range(len(changes))))) == sent(new)
