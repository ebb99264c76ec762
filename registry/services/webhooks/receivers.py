"""The receivers that the operator's variables name, and one signed request to one of them."""

import base64
import hmac
import re
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from evaluation.common.errors import BadSetting
from providers import Environment, ProviderError
from providers.http.address import Address, Variables, resolve
from providers.http.transport import Transport

WAIT_SECONDS = 15
SECRET_PREFIX = "whsec_"
_VARIABLE = re.compile(r"EVALREG_WEBHOOK_(?:(.*)_)?(?:URL|SECRET)")
_MAKE_A_SECRET = f'Make one with: echo "{SECRET_PREFIX}$(openssl rand -base64 32)"'


class Outcome(NamedTuple):
    status: int | None
    """The reply's status, or None if there was no reply."""
    cause: str
    """Why the event was not taken, or nothing if it was."""


@dataclass(frozen=True)
class Receiver:
    name: str
    address: Address = field(repr=False)
    keys: tuple[bytes, ...] = field(repr=False)

    def signature(self, message_id: str, timestamp: int, body: bytes) -> str:
        """Signs as Standard Webhooks says, whose header is a list of signatures."""
        content = f"{message_id}.{timestamp}.".encode() + body
        digests = (hmac.digest(key, content, "sha256") for key in self.keys)
        return " ".join(f"v1,{base64.b64encode(digest).decode()}" for digest in digests)

    def post(self, message_id: str, body: bytes) -> Outcome:
        """The reply's body is never read, since an error page can repeat the secret address."""
        address, now = self.address, int(time.time())
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "evalreg",
            "webhook-id": message_id,
            "webhook-timestamp": str(now),
            "webhook-signature": self.signature(message_id, now, body),
        }
        target = address.url(address.path or "/").removeprefix(address.origin)
        try:
            with (
                closing(Transport(address, {}, 1)) as transport,
                transport.relay("POST", target, body, headers, WAIT_SECONDS) as reply,
            ):
                return Outcome(reply.status, self._cause(reply.status))
        except ProviderError as error:
            # The transport's advice on a timeout is for a model's settings.
            if "runConfig" in str(error):
                return Outcome(None, f"The receiver did not answer within {WAIT_SECONDS} s.")
            # Some services keep the secret in the host's name.
            cause = str(error).replace(address.origin, "the receiver")
            return Outcome(None, cause[0].upper() + cause[1:])

    def _cause(self, status: int) -> str:
        if 200 <= status < 300:
            return ""
        variable, answered = self.address.variables.url, f"The receiver answered {status}."
        if 300 <= status < 400:
            return f"{answered} A redirect is not followed, so put its target in {variable}."
        if status in (401, 403, 404, 410):
            return f"{answered} Check {variable}, and that both sides have the same secret."
        return answered


def read_receivers(environment: Environment) -> list[Receiver]:
    """Raises BadSetting, whose message quotes no value, for one that could never be sent to."""
    given = filter(environment.get, {*environment.shell, *environment.dotenv})
    names = {found[1] or "" for found in map(_VARIABLE.fullmatch, given) if found}
    return [_receiver(name, environment) for name in sorted(names)]


def _receiver(name: str, environment: Environment) -> Receiver:
    if not name:
        raise BadSetting(
            "A webhook's variables need a name for its receiver, "
            "as in EVALREG_WEBHOOK_SLACK_URL and EVALREG_WEBHOOK_SLACK_SECRET."
        )
    url_variable, secret_variable = (f"EVALREG_WEBHOOK_{name}_{end}" for end in ("URL", "SECRET"))
    url, secret = environment.get(url_variable), environment.get(secret_variable)
    if not url:
        raise BadSetting(f"{secret_variable} is set, and {url_variable} is not. Set both.")
    if not secret:
        raise BadSetting(f"{url_variable} needs a secret in {secret_variable}. {_MAKE_A_SECRET}")
    try:
        # A guessed scheme could send the secret address in the clear.
        if not re.match(r"(?i)https?://", url):
            raise ValueError
        address = resolve(Variables(url_variable), environment)
        Transport(address, {}, 1)
    except (ProviderError, ValueError):
        advice = "Write it like https://host/path."
        raise BadSetting(f"{url_variable} is not an address. {advice}") from None
    if not (keys := _keys(secret)):
        raise BadSetting(f"{secret_variable} is not base64 after {SECRET_PREFIX}. {_MAKE_A_SECRET}")
    return Receiver(name, address, keys)


def _keys(secret: str) -> tuple[bytes, ...]:
    """A plain secret is a key as it is written.

    The standard's libraries decode one that looks like base64, so that reading signs too.
    """
    encoded = secret.removeprefix(SECRET_PREFIX)
    keys = [secret.encode(errors="surrogateescape")] if encoded == secret else []
    with suppress(ValueError):
        keys.append(base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True))
    return tuple(filter(None, keys))
