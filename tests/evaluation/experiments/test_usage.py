import pytest

from evaluation.experiments.prices import Pricing
from evaluation.experiments.spending import Billing, Payee
from evaluation.experiments.usage import Meter, Usage
from providers import CallUsage

PRICING = {"inputPerMillion": 0.1, "outputPerMillion": 2}


def usage_of(calls, pricing):
    meter = Meter(billing := Billing(Payee(pricing=pricing)))
    for call in calls:
        meter.add(call.latency_ms, billing.spends(call, ()))
    return meter.usage()


def test_totals_percentiles_and_cost():
    usage = usage_of((CallUsage(ms, 100, 10) for ms in range(20, 0, -1)), Pricing.of(PRICING))
    assert usage == Usage(2000, 200, 10, 19, 0.0006)
    assert Usage.from_fields(usage.as_fields()) == usage
    assert usage.rows() == {
        "Input tokens": "2,000",
        "Output tokens": "200",
        "Latency p50": "10 ms",
        "Latency p95": "19 ms",
        "Cost": "0.000600",
    }


def test_unknown_is_never_zero_and_zero_is_known():
    assert (
        usage_of([], Pricing.of(PRICING))
        == Usage.from_fields(None)
        == Usage.from_fields({"cost": "x"})
    )
    assert usage_of([], Pricing.of(PRICING)).rows() == {}
    assert usage_of([CallUsage(None, 5, None), CallUsage(7, 5, 1)], Pricing.of(PRICING)) == Usage(
        10, None, 7, 7, None
    )
    assert usage_of([CallUsage(0, 1, 0)], None) == Usage(1, 0, 0, 0, None)
    assert (
        usage_of([CallUsage(1, 1, 1)], Pricing.of(dict.fromkeys(PRICING, 0))).rows()["Cost"]
        == "0.00"
    )


@pytest.mark.parametrize("price", [None, -1, True, "1", float("nan"), float("inf"), 10**400])
def test_a_bad_price_is_named(price):
    (fault,) = Pricing.fault_list(PRICING | {"inputPerMillion": price})
    assert fault.startswith("inputPerMillion")


def test_pricing_has_exactly_two_keys():
    assert Pricing.fault_list(PRICING) == []
    assert "Must be a JSON object" in Pricing.fault_list([1, 2])[0]
    assert "Did you mean 'inputPerMillion'" in Pricing.fault_list({"input_per_million": 1})[0]


def test_cached_input_has_its_own_price_if_one_is_given():
    calls, prices = (
        [CallUsage(1, 1_000_000, 0, 750_000)],
        {"inputPerMillion": 4, "outputPerMillion": 9},
    )
    assert usage_of(calls, Pricing.of(prices)).cost == 4
    assert usage_of(calls, Pricing.of(prices | {"cachedInputPerMillion": 0})).cost == 1
    assert (
        "Must be a number from 0" in Pricing.fault_list(prices | {"cachedInputPerMillion": "1"})[0]
    )
