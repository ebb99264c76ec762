"""What answers spent, in a form that can be priced at any later time. Unknown is None, never 0."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec

from evaluation.checks import CheckResult, Judge
from evaluation.checks.judge import Judgement
from evaluation.checks.judged import judgements_in
from evaluation.experiments.prices import Pricing, Rates, listed_rates
from evaluation.experiments.settings import MANUAL, Model, Settings
from providers import APPLICATIONS, CallUsage, Step

_MOST = 2**63 - 1
Amount = Annotated[int, msgspec.Meta(ge=0, le=_MOST)]

# A vendor may charge more for a large call. Every such limit is a multiple of _SIZE_STEP, and none
# is below _SMALL, so calls that lie between the same two multiples have one price.
_SMALL, _SIZE_STEP = 32_000, 4000


class Spend(msgspec.Struct, frozen=True, gc=False, array_like=True, omit_defaults=True):
    """Calls that have one price, added up. The tokens are counted as in `CallUsage`."""

    by_judge: bool = False
    vendor: str | None = None
    model: str | None = None
    unseen: str | None = None
    """Why the figures are unknown, if the observer may have missed calls."""
    calls: Amount | None = None
    input_tokens: Amount | None = None
    output_tokens: Amount | None = None
    cached: Amount = 0
    written: Amount = 0
    written_for_an_hour: Amount = 0
    searches: Amount = 0

    @property
    def source(self) -> "Source":
        return self.by_judge, self.vendor, self.model, self.unseen

    @property
    def figures(self) -> tuple[int | None, ...]:
        return msgspec.structs.astuple(self)[4:]

    @property
    def size(self) -> float:
        """The input tokens of one call, on average."""
        return (self.input_tokens or 0) / (self.calls or 1)

    def plus(self, other: "Spend") -> "Spend":
        pairs = zip(self.figures, other.figures, strict=True)
        sums = (None if a is None or b is None else min(a + b, _MOST) for a, b in pairs)
        return Spend(*self.source, *sums)  # type: ignore[arg-type]

    def cost_at(self, rates: Sequence[Rates]) -> float | None:
        if not rates or self.input_tokens is None or self.output_tokens is None:
            return None
        rate = rates[0] if len(rates) == 1 else next(r for r in rates if self.size > r.above)
        if self.searches and rate.search is None:
            return None
        return (
            (self.input_tokens - self.cached - self.written) * rate.input
            + self.output_tokens * rate.output
            + self.cached * rate.cached
            + (self.written - self.written_for_an_hour) * rate.written
            + self.written_for_an_hour * rate.written_for_an_hour
            + self.searches * (rate.search or 0)
        ) / 1_000_000


UNKNOWN = Spend()
Source = tuple[bool, str | None, str | None, str | None]
Totals = dict[tuple[Source, float], Spend]


def add_to(totals: Totals, spends: Iterable[Spend]) -> Totals:
    for spend in spends:
        size = 0 if spend.size <= _SMALL else -(-spend.size // _SIZE_STEP)
        key = spend.source, size
        totals[key] = totals[key].plus(spend) if key in totals else spend
    return totals


_DECODER = msgspec.msgpack.Decoder(list[Spend])


def packed(spends: Sequence[Spend]) -> bytes:
    """A comparison holds the spending of every case, so that is kept as a few bytes."""
    if len(spends) > 1:
        totals = add_to({}, spends)
        spends = [totals[key] for key in sorted(totals, key=repr)]
    return _shared(msgspec.msgpack.encode(spends))


@lru_cache(maxsize=256)
def _shared(spent: bytes) -> bytes:
    return spent


def unpacked(spent: bytes) -> list[Spend]:
    return _DECODER.decode(spent) if spent else []


class Payee(NamedTuple):
    """Who was asked, as far as the settings tell. It stands in for what a reply leaves unsaid."""

    vendor: str | None = None
    model: str | None = None
    """An application has none, since it chooses its own models."""
    pricing: Pricing | None = None

    @classmethod
    def of(cls, model: Model) -> "Payee":
        asked = model.model_settings
        if asked.provider in APPLICATIONS:
            return cls(pricing=model.pricing)
        is_hosted = asked.provider in ("OPENAI", "ANTHROPIC") and not asked.endpoint
        return cls(asked.provider.lower() if is_hosted else None, asked.model_name, model.pricing)


class Billing(NamedTuple):
    """All that a run's settings say about counting and pricing its calls."""

    model: Payee = Payee()
    judge: Payee = Payee()
    provider: str = MANUAL
    observed: bool = False
    pairwise: bool = False
    """Such a run may have nothing to ask its judge, which then costs nothing."""
    user: Payee = Payee()

    @classmethod
    def of(cls, settings: Settings) -> "Billing":
        judge = Payee.of(settings.judge) if settings.judge else Payee()
        provider = settings.model_settings.provider
        user = Payee.of(settings.user_model) if settings.user_model else Payee()
        flags = bool(settings.observe), bool(settings.pairwise)
        return cls(Payee.of(settings), judge, provider, *flags, user)

    def spends(
        self, total: CallUsage, steps: Sequence[Step], checks: Sequence[CheckResult] = ()
    ) -> list[Spend]:
        """What one trial spent. The answer's `total` may know less than its steps do, or more."""
        spends = self._of_answer(total, steps)
        if checks:
            spends += self.of_judge(
                judgements_in(c for c in checks if c.type == Judge.type).values()
            )
        return spends

    def _of_answer(self, total: CallUsage, steps: Sequence[Step]) -> list[Spend]:
        if unseen := next((step.unseen for step in steps if step.unseen), None):
            return [Spend(unseen=unseen)]
        is_model = self.provider != MANUAL and self.provider not in APPLICATIONS
        counted = is_model or (bool(steps) and all(step.is_inner for step in steps))
        if len(steps) > 1 and _tokens(total) == _tokens(CallUsage.total([s.usage for s in steps])):
            return [_spend(self.model, step, step.usage, 1 if counted else None) for step in steps]
        one_price = len({(step.vendor, step.model) for step in steps}) == 1
        calls = max(len(steps), 1) if counted else None
        return [_spend(self.model, steps[0] if one_price else Step(), total, calls)]

    def of_user(self, steps: Iterable[Step]) -> list[Spend]:
        return [_spend(self.user, step, step.usage, calls=1) for step in steps]

    def of_judge(self, judgements: Iterable[Judgement]) -> list[Spend]:
        return [
            _spend(
                self.judge,
                Step(model=each.model, vendor=each.vendor),
                CallUsage(None, *(getattr(each, name) for name in CallUsage.__struct_fields__[1:])),
                calls=1,
                by_judge=True,
            )
            for each in judgements
            if each.is_decided
        ]

    def rates(self, spend: Spend, day: date) -> Sequence[Rates]:
        if pricing := (self.judge if spend.by_judge else self.model).pricing:
            return [pricing.rates]
        return listed_rates(spend.vendor, spend.model, day) if spend.vendor and spend.model else ()

    def cost(self, spends: Iterable[Spend], day: date) -> float | None:
        total = 0.0
        for spend in spends:
            rates = () if spend.input_tokens is None else self.rates(spend, day)
            if (cost := spend.cost_at(rates)) is None:
                return None
            total += cost
        return rounded(total)


def rounded(figure: float) -> float:
    """Drops the error of adding floats, which could otherwise cross a limit that is just met."""
    return float(f"{figure:.12g}")


def _tokens(usage: CallUsage) -> tuple[int | None, int | None]:
    return usage.input_tokens, usage.output_tokens


def _spend(
    asked: Payee, step: Step, usage: CallUsage, calls: int | None, by_judge: bool = False
) -> Spend:
    """No part of a call's input counts for more than the whole."""
    sent = usage.input_tokens or 0
    cached = min(usage.cached_input_tokens or 0, sent)
    written = min(usage.cache_write_tokens or 0, sent - cached)
    for_an_hour = min(usage.hour_cache_write_tokens or 0, written)
    vendor, model = step.vendor or asked.vendor, step.model or asked.model
    figures = calls, *_tokens(usage), cached, written, for_an_hour, step.searches
    return Spend(by_judge, vendor, model, None, *figures)
