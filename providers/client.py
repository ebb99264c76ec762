"""The client that callers hold: set-up, retries and the promise that only two errors escape."""

import json
import threading
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from providers.attachments import AttachmentError
from providers.catalog import PROVIDER_NAMES, PROVIDERS, attachment_fault, settings_faults
from providers.contract import (
    Environment,
    Failure,
    ModelSettings,
    ProviderError,
    Reply,
    Request,
    Stopped,
)
from providers.dialects.base import Provider
from providers.dialects.failures import UNFINISHED, advise, as_the_server_says
from providers.dialects.sight import shown_fault
from providers.http.address import Variables, resolve
from providers.http.pacing import Pace, backoff, retry_after
from providers.http.redaction import Redactor
from providers.run_config import timeout_seconds
from providers.wire.bodies import Rejection, Unreadable, parse_json

if TYPE_CHECKING:
    from providers.http.transport import Response

ATTEMPTS = 3
MODEL_VERSION_SECONDS = 2
SHOW_SECONDS = 10

_ENCODER = json.JSONEncoder(allow_nan=False)
# Writing a file into a request takes several times its size, and a thread's heap keeps that room.
# So one thread writes all such requests, however many are in flight.
_WRITER = ThreadPoolExecutor(1, "attachments")


class Client:
    """Calls one model with one set of settings, from any number of threads."""

    def __init__(self, settings: ModelSettings, environment: Environment, concurrency: int) -> None:
        from providers.http.transport import Transport

        self.retrying: dict[int, str] = {}
        self._pace = Pace()
        self._fault: str | None = None
        self._shown: Any = None
        """What the server said of the model, once it has been asked."""
        try:
            self._provider = _provider(settings, environment)
            self._transport = Transport(
                self._provider.address, self._provider.headers(), concurrency
            )
            self._path = self._provider.address.exact_path or self._provider.path()
        except ProviderError as error:
            self._fault = str(error)
        except ValueError:  # urllib3 is stricter about host names than the standard library
            variable = self._provider.address.variables.url
            self._fault = f"{variable} is not an address. Check its host name."
        else:
            self._redactor = Redactor(self._provider.address.secrets)
            self._timeout = timeout_seconds(settings.run_config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._fault is None:
            self._transport.close()

    def complete(self, request: Request, stop: threading.Event | None = None) -> Reply:
        """Get an answer, or raise `ProviderError` or `Stopped`.

        `stop` never interrupts an attempt, because its answer is already being paid for.
        """
        # The clock starts after a pause that other calls caused. Otherwise a pause longer than
        # the timeout would fail every waiting case without one call being made.
        self._pace.wait(stop)
        if self._fault is not None:
            raise ProviderError(self._fault, Failure.SETUP)
        attached = request.all_attachments
        if attached and (fault := self.attachment_fault({each.media_type for each in attached})):
            raise ProviderError(fault, Failure.SETUP)
        try:
            return self._retry(request, stop, deadline=time.monotonic() + self._timeout)
        except (ProviderError, Stopped):
            raise
        except Exception as error:  # one strange reply must not end a batch
            raise ProviderError(
                f"The call to {self._provider.address.origin} failed with an unexpected "
                f"{type(error).__name__}. Try again, and report it if it recurs.",
                Failure.TRANSIENT,
            ) from None
        finally:
            self.retrying.pop(threading.get_ident(), None)

    def model_version(self) -> str | None:
        """Returns what identifies the model's weights, if the server tells at once."""
        if self._fault is not None:
            return None
        try:
            version = self._provider.model_version(self._get_json)
        except Exception:  # the version is optional, so the run goes on without it
            return None
        return self._redactor.quote(version)[:100] if version else None

    def attachment_fault(self, media_types: Collection[str]) -> str | None:
        """Says why the model would not see such files. A server that does not say gets them."""
        if self._fault is not None:
            return None
        settings, path = self._provider.settings, self._provider.show_path()
        if fault := attachment_fault(settings.provider, media_types):
            return fault
        if path and self._shown is None:
            asked = _ENCODER.encode({"model": settings.model_name}).encode()
            with suppress(ProviderError):  # it is asked again before the next call
                reply = self._transport.send(path, asked, min(SHOW_SECONDS, self._timeout))
                self._shown = {} if reply.status < 500 else None
                with suppress(Unreadable):
                    self._shown = parse_json(reply.body) if reply.status == 200 else self._shown
        return shown_fault(self._shown, settings.model_name, media_types)

    def _get_json(self, path: str) -> Any:
        seconds = min(MODEL_VERSION_SECONDS, self._timeout)
        return parse_json(self._transport.send(path, None, seconds).body)

    def _retry(self, request: Request, stop: threading.Event | None, deadline: float) -> Reply:
        attempt = 0
        while True:
            attempt += 1
            body = self._encode(request)
            headers: Mapping[str, str] = {}
            try:
                started = time.monotonic()
                response = self._transport.send(self._path, body, deadline - started)
                headers = response.headers
                return self._read(request, response, round((time.monotonic() - started) * 1000))
            except ProviderError as error:
                delay = retry_after(headers)
                if not error.permanent and request.gives_way and request.gives_way():
                    if delay:
                        self._pace.pause(delay)
                    raise
                if error.kind is Failure.RATE_LIMITED:
                    self._pace.pause(delay)
                    delay = 0
                elif error.permanent:
                    if self._encode(request) == body:  # a retry would send the same request
                        raise
                    delay = 0
                elif delay is None:
                    delay = backoff(attempt)
                self.retrying[threading.get_ident()] = str(error)
                if attempt == ATTEMPTS or not self._pace.wait(stop, delay, deadline):
                    raise

    def _encode(self, request: Request) -> bytes:
        if request.all_attachments:
            return _WRITER.submit(self._written, request).result()
        return self._written(request)

    def _written(self, request: Request) -> bytes:
        try:
            return _ENCODER.encode(self._provider.full_body(request)).encode()
        except AttachmentError as error:
            raise ProviderError(str(error), Failure.REQUEST) from None
        except (TypeError, ValueError, RecursionError):
            raise ProviderError(
                "The request cannot be written as JSON. Check this case's input.", Failure.REQUEST
            ) from None

    def _read(self, request: Request, response: "Response", latency_ms: int) -> Reply:
        try:
            if not 200 <= response.status < 300 or response.status in UNFINISHED:
                raise Rejection(response.status, response.body)
            reply = self._provider.reply_to(request, response.body)
        except Rejection as rejection:
            if not self._provider.withholds_answer(rejection):
                self._provider.adapt(rejection)
                raise self._explain(rejection, response.headers.get("x-should-retry")) from None
            reply = Reply(self._redactor.quote(rejection.message), refused=True)
        except Unreadable as fault:
            address = self._provider.address
            raise ProviderError(
                f"The reply from {address.origin} {fault}. "
                f"Try again, or check {address.variables.url}.",
                Failure.TRANSIENT,
            ) from None
        self._pace.succeeded()
        return replace(self._redactor.reply(reply), latency_ms=latency_ms)

    def _explain(self, rejection: Rejection, should_retry: str | None) -> ProviderError:
        provider = self._provider
        advice = provider.advise(rejection) or advise(rejection, provider.address.variables)
        what = "reported a failure" if rejection.status == 200 else f"answered {rejection.status}"
        words = self._redactor.quote(rejection.message).rstrip(".")
        return ProviderError(
            f"{provider.label} at {provider.address.origin} {what}"
            f"{f': {words}' if words else ''}. {advice.text}",
            as_the_server_says(advice.kind, should_retry),
        )


def connect(settings: ModelSettings, environment: Environment, *, concurrency: int = 1) -> Client:
    """Make a client without sending anything.

    Set-up faults are raised by `complete`, so that callers store them like any other failure.
    """
    return Client(settings, environment, concurrency)


def setup_fault(settings: ModelSettings, environment: Environment) -> str | None:
    """Says why no call could be made, such as a missing key. Sends nothing."""
    with Client(settings, environment, 1) as client:
        return client._fault


def _provider(settings: ModelSettings, environment: Environment) -> Provider:
    if settings.provider not in PROVIDERS:
        raise ProviderError(
            f"{settings.provider!r:.40} cannot be called. Use one of {', '.join(PROVIDER_NAMES)}.",
            Failure.SETUP,
        )
    provider_class = PROVIDERS[settings.provider]
    faults = settings_faults(
        provider=settings.provider, run_config=settings.run_config, endpoint=settings.endpoint
    )
    if faults:
        raise ProviderError(next(iter(faults.values()))[0], Failure.SETUP)
    variables = (
        Variables.of_endpoint(settings.endpoint) if settings.endpoint else provider_class.variables
    )
    assert variables is not None  # a missing endpoint is among the faults
    return provider_class(settings, resolve(variables, environment))
