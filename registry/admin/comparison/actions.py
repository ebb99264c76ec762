"""Rescoring the sides of a comparison that were scored under older checks."""

from django.contrib import messages
from django.db import transaction

from registry.admin.shared.pages import Action
from registry.admin.shared.pairs import Pair
from registry.errors import InvalidState
from registry.services import reruns


class RescorePair(Action):
    def origin(self) -> str:
        return Pair.from_request(self.request).url

    def act(self) -> str:
        pair = Pair.from_request(self.request)
        outdated = pair.outdated(pair.compare())
        with transaction.atomic():
            new = {batch: reruns.rescore_batch(batch=batch, judge=pair.judge) for batch in outdated}
        if not new:
            raise InvalidState("Both sides were scored under today's checks already.")
        notice = [
            f"{old} {'is being' if batch.is_open else 'was'} rescored as batch {batch.pk}."
            for old, batch in new.items()
        ]
        if pair.approval and pair.baseline in new:
            notice.append(f"The baseline {pair.approval} stays as it is until another is approved.")
        messages.success(self.request, " ".join(notice))
        against = new.get(pair.baseline) or pair.approval or pair.baseline
        candidate = new.get(pair.candidate, pair.candidate)
        return Pair.of(against, candidate).with_gate_from(self.request).url
