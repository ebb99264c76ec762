"""The registry at EVALREG_URL, over HTTP. Nothing here needs Django or a database."""

import json
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from evaluation.common.text import printable
from providers import Environment, ProviderError
from providers.http.address import Variables, resolve
from providers.http.redaction import Redactor
from providers.http.transport import Response, Transport
from registry.errors import Refusal

URL, TOKEN = "EVALREG_URL", "EVALREG_TOKEN"
# A large push is answered only when all of it is stored.
WAIT_SECONDS = 1800
MOST_REPLY_BYTES = 500 * 2**20


class RemoteError(Refusal):
    """The message is for the user, and holds no secret."""


class Remote:
    """A client of the registry. Creating it checks the settings and sends nothing."""

    def __init__(self, environment: Environment) -> None:
        if not environment.get(URL):
            raise RemoteError(f"Set {URL} to the registry's address, and {TOKEN} to a token.")
        try:
            self._address = resolve(Variables(URL, TOKEN), environment)
            Transport(self._address, {}, 1)
        except ProviderError as error:
            raise RemoteError(str(error)) from None
        except ValueError:
            raise RemoteError(f"{URL} is not an address. Write it like https://host.") from None
        # People copy the address of a page or a route.
        self._prefix = re.sub(r"/(admin(/.*)?|api(/workflows)?/?)?$", "", self._address.path)
        self._redactor = Redactor(self._address.secrets)

    def link(self, path: str) -> str:
        return self._address.origin + self._prefix + path

    def text(self, path: str) -> bytes:
        return self._send(path, None, {}).body

    def json(
        self, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        """POSTs `body`, or GETs without one."""
        try:
            return json.loads(self._send(path, body, headers or {}).body)
        except ValueError:
            raise self.no_registry() from None

    def no_registry(self) -> RemoteError:
        return RemoteError(f"{self._address.origin} does not answer as a registry. Check {URL}.")

    def _send(self, path: str, body: bytes | None, headers: Mapping[str, str]) -> Response:
        address = self._address
        token = {"Authorization": f"Bearer {address.key}"} if address.key else {}
        with closing(Transport(address, {**headers, **token}, 1)) as transport:
            try:
                reply = transport.send(self._prefix + path, body, WAIT_SECONDS, MOST_REPLY_BYTES)
            except ProviderError as error:
                # The transport's advice on limits is for a model's settings.
                cause = str(error).partition(". ")[0] + "."
                raise RemoteError(cause if "runConfig" in str(error) else str(error)) from None
        if reply.status not in (200, 201):
            raise RemoteError(f"{address.origin} answered {reply.status}. {self._cause(reply)}")
        return reply

    def _cause(self, reply: Response) -> str:
        if reply.status == 401:
            state = "is unknown or revoked" if self._address.key else "is not set"
            return f"{TOKEN} {state}. On the server: evalreg token create ci --group editor"
        if 300 <= reply.status < 400:
            return f"A redirect is not followed, since the token would go along. Check {URL}."
        if reply.status == 404:
            return f"Check {URL}, and that the server is not an older evalreg."
        with suppress(ValueError, TypeError, KeyError):
            return printable(self._redactor.quote(json.loads(reply.body)["message"]))
        return "That is not the registry's own answer. Check any proxy's limits, and try again."
