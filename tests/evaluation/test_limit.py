"""The limit of `concurrency: auto`, against simulated servers. An answer takes about a second."""

import math
from statistics import median

import pytest

from evaluation.engine.limit import Limit
from tests.evaluation.simulated_server import Server, bucket, simulate, varied, window

STEADY = varied(0.02)


def runs(server, **options):
    """`server` makes a new one for each seed."""
    return [simulate(server(), seed=seed, **options) for seed in range(8)]


def slots(count):
    return lambda now: count


def test_it_doubles_each_round_while_the_server_keeps_up():
    for run in runs(lambda: Server(STEADY)):
        assert run.limits.index(64) < 64
        assert max(run.limits) == 64
        assert run.seconds < math.ceil(1000 / 64) + 6


@pytest.mark.parametrize(
    "seconds",
    [
        varied(0.5),
        varied(1),
        lambda chance, number: chance.choice([0.2, 5]),
        lambda chance, number: 1 if number < 300 else 10,
    ],
    ids=["varied", "widely varied", "short or long", "longer later"],
)
def test_long_cases_are_not_taken_for_a_queue(seconds):
    for run in runs(lambda: Server(seconds), cases=2000):
        assert run.work / run.seconds > 20


@pytest.mark.parametrize("count", [1, 3, 8])
def test_it_keeps_a_server_busy_and_its_queue_short(count):
    for run in runs(lambda: Server(STEADY, slots(count))):
        assert run.seconds < 1.1 * run.work / count
        assert median(run.latencies) < 1.5


@pytest.mark.parametrize("count", [1, 8])
def test_it_finds_a_queue_among_varied_cases(count):
    for run in runs(lambda: Server(varied(0.5), slots(count))):
        assert run.seconds < 1.25 * run.work / count
        assert median(run.limits) <= 2 * count


@pytest.mark.parametrize(("seconds", "most"), [(60, 64), (100, 1)])
def test_it_risks_no_queue_that_would_outlast_the_timeout(seconds, most):
    run = simulate(Server(lambda *_: seconds), cases=100, timeout=300)

    assert max(run.limits) == most


@pytest.mark.parametrize("retry_after", [0, 5])
@pytest.mark.parametrize("count", [1, 5, 8])
def test_it_stays_at_what_a_server_allows_and_seldom_asks_for_more(count, retry_after):
    for run in runs(lambda: Server(STEADY, slots(count), refuses=True, retry_after=retry_after)):
        assert run.seconds < 1.25 * run.work / count
        assert run.refusals < 25


@pytest.mark.parametrize(
    ("limit", "floor"),
    [(lambda: bucket(8, 8), 125), (lambda: bucket(4, 240), 190), (lambda: window(300), 182)],
)
def test_it_uses_all_of_a_limit_for_a_minute(limit, floor):
    for run in runs(lambda: Server(varied(0.5), admits=limit())):
        assert run.seconds < 1.3 * floor
        assert run.refusals < 200


def test_a_few_refusals_by_chance_do_not_bring_it_down_to_one():
    def admits(chance, now):
        return 0 if chance.random() < 0.02 else None

    for run in runs(lambda: Server(varied(0.5), admits=admits)):
        assert run.work / run.seconds > 10


def test_it_falls_when_a_queue_grows():
    for run in runs(lambda: Server(varied(0.3), lambda now: 64 if now < 15 else 2), cases=2000):
        assert max(run.limits) == 64
        assert median(run.limits[-700:]) <= 4


@pytest.mark.parametrize("refuses", [False, True])
def test_it_rises_again_when_there_is_room(refuses):
    def room(now):
        return 2 if now < 100 else 64

    for run in runs(lambda: Server(varied(0.3), room, refuses), cases=3000):
        assert median(run.limits[-1000:]) == 64


def test_calls_that_never_filled_the_limit_do_not_raise_it():
    limit = Limit(64, timeout=300)
    for _ in range(500):
        limit.answered(limit.ticket(load=1), 1)

    assert limit.value == 2
