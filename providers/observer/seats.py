"""A child's own address at the observer, which is how a call is booked to the right case."""

import secrets
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from providers.contract import Request
from providers.observer.escapes import find_escape, hook_variables
from providers.observer.exchange import Exchange, Seen, sum_up

if TYPE_CHECKING:
    from providers.observer.server import Observer

# An SDK may stop reading a stream at its last word, just ahead of the usage and the end marker.
TAIL_SECONDS = 0.5
_DEFAULTS = {
    # With a fixed seed, a set that is written into a prompt has the same order in every run.
    "PYTHONHASHSEED": "0",
    # OpenAI's Agents SDK posts traces to OpenAI's own address, which would look like an escape.
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


class Watch:
    """The calls that arrive while a child works on one answer."""

    def __init__(self, request: Request, seconds: float) -> None:
        self.request, self.seconds = request, seconds
        self.exchanges: list[Exchange] = []
        self.unseen: str | None = None
        self.arriving = 0
        """How many calls have begun, and are not yet among `exchanges`."""
        self.lock = threading.Lock()


class Seat:
    def __init__(self, observer: "Observer", folder: Path) -> None:
        self._observer, self.token = observer, secrets.token_hex(16)
        self._path = folder / secrets.token_hex(8)
        self._path.touch()
        self._notes_read = 0
        self.tunnelled: list[str] = []
        """The hosts that the child has reached by a tunnel since its last answer."""
        self.watch: Watch | None = None
        """None between answers, when a call belongs to no case."""

    def variables(self, given: Mapping[str, str], *, is_python: bool) -> dict[str, str]:
        """The child's environment. A command may be in any language."""
        prefix = f"http://{self._observer.host}/{self.token}"
        addresses = {
            upstream.variable: upstream.behind(f"{prefix}/{number}")
            for number, upstream in enumerate(self._observer.upstreams)
        }
        direct = {}
        for name, other in (("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")):
            hosts = given.get(name) or given.get(other) or self._observer.tunnels.direct
            direct[name] = hosts if hosts == "*" else ",".join(filter(None, [hosts, "127.0.0.1"]))
        proxy = f"http://evalreg:{self.token}@{self._observer.host}"
        watching = self._observer.tunnels.variables(proxy, is_hooked=is_python)
        watching |= hook_variables(given, self._path)
        return {**_DEFAULTS, **given, **addresses, **direct, **watching}

    def begin(self, request: Request | None, seconds: float) -> None:
        self.watch = Watch(request or Request(""), seconds)

    def finish(self) -> Seen:
        watch, self.watch = self.watch, None
        assert watch is not None
        with watch.lock:
            exchanges, unseen = list(watch.exchanges), watch.unseen
            if arriving := watch.arriving:
                unseen = "The application answered while it was sending a call to its model."
        deadline = time.monotonic() + TAIL_SECONDS
        for exchange in exchanges:
            if exchange.status:
                exchange.ended.wait(deadline - time.monotonic())
        try:
            notes = self._new_notes()
        except OSError:
            notes, unseen = "", "The observer's notes were removed from the temporary folder."
        tunnelled, self.tunnelled = self.tunnelled, []
        escape = find_escape("\n".join([*tunnelled, notes]), *self._observer.hosts)
        if escape:
            unseen = (
                f"A call went round the observer, to {escape.host:.100}. Its address may be set in "
                "the code: let it come from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
            )
        is_settled = not arriving and (escape is None or escape.by_request)
        history, redactor = watch.request.messages, self._observer.redactor
        seen = sum_up(exchanges, history, redactor, unseen, is_hooked=bool(notes))
        return seen if is_settled else seen._replace(is_settled=False)

    def leave(self) -> None:
        """From now on, the address answers nobody."""
        self._observer.seats.pop(self.token, None)
        self._path.unlink(missing_ok=True)

    def _new_notes(self) -> str:
        with self._path.open("rb") as notes:
            notes.seek(self._notes_read)
            data = notes.read()
        self._notes_read += len(data)
        return data.decode(errors="replace")
