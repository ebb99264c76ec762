"""A short part of the gates' simulations, so that a wrong error rate or lost power fails the build.

The seed is fixed, so a row changes only when a gate does. A few hundred trials are rough, though.
If a row fails by a little, run the whole simulation in `benchmarks/` to see whether it is chance.
"""

import pytest

from benchmarks import (
    auto_simulation,
    calibration_simulation,
    gate_simulation,
    grade_simulation,
    pairwise_simulation,
)

pytestmark = pytest.mark.slow

SEED = 1


def titled(simulation, title):
    (scenario,) = (each for each in simulation.SCENARIOS if each.title == title)
    return scenario


@pytest.mark.parametrize(
    ("title", "trials"),
    [
        ("unchanged; 20 cases pass 70% of the time", 200),
        ("unchanged; every case passes half the time", 200),
        ("as the first, and 10 steady cases break", 20),
        ("as the first, and 1 steady case breaks", 100),
        *((scenario.title, 200) for scenario in gate_simulation.SCENARIOS if scenario.is_small),
    ],
)
def test_the_significant_gate_meets_its_target(title, trials):
    scenario = titled(gate_simulation, title)

    rates = gate_simulation.simulate(scenario, trials=trials, seed=SEED)

    target, met = gate_simulation.target_of(scenario, rates)
    assert met, f"{rates} misses the target: {target}"


@pytest.mark.parametrize(
    ("title", "trials"),
    [
        ("unchanged: 100 cases, 20 flaky", 200),
        ("unchanged: 100 cases, all at 50%", 200),
        ("unchanged: 100 cases of three checks, 40 with a flaky one", 100),
        ("1 steady case of 100 breaks", 30),
        ("of 100, the 20 flaky fall to 40%", 100),
        ("all 100 fall from 90% to 80%", 100),
        ("a steady check breaks in 1 case of 100 that failed anyway", 30),
    ],
)
def test_repeats_auto_meets_its_target(title, trials):
    scenario = titled(auto_simulation, title)

    rates = auto_simulation.simulate(scenario, trials=trials, seed=SEED)

    assert rates.meets(scenario), rates


@pytest.mark.parametrize("scenario", grade_simulation.SCENARIOS[2:], ids=lambda each: each.title)
def test_both_meet_their_targets_with_partial_credit(scenario):
    rates = grade_simulation.simulate(scenario, trials=10 if scenario.after else 100, seed=SEED)

    assert rates.meets(scenario), rates


@pytest.mark.parametrize(
    "title",
    [
        "70% good; the judge errs on 10% of each kind",
        "the same, reworded after 50 labels",
        "80% good; a harsh judge fails 25% of the good",
    ],
)
def test_the_corrected_interval_covers_the_truth_and_is_narrower(title):
    scenario = titled(calibration_simulation, title)

    rates = calibration_simulation.simulate(scenario, trials=200, seed=SEED)

    assert rates.meets(scenario), rates


@pytest.mark.parametrize(
    ("title", "trials"),
    [
        ("equal: 25% wins, 25% losses", 200),
        ("worse: 15% wins, 40% losses", 200),
        ("worse: 15%, 40%; the judge always says A", 5),
        ("worse: 15%, 40%; the judge always says tie", 5),
    ],
)
def test_the_pairwise_verdict_meets_its_target(title, trials):
    scenario = titled(pairwise_simulation, title)

    rates = pairwise_simulation.simulate(scenario, trials=trials, seed=SEED)

    target, met = pairwise_simulation.target_of(scenario, rates)
    assert met, f"{rates} misses the target: {target}"
