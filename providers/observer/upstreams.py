"""The variables that tell SDKs where their server is, and the address that each stands for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from providers.contract import Environment, Failure, ProviderError
from providers.http.address import Address, Variables, resolve
from providers.vendors import vendor_at

OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC_URL = "https://api.anthropic.com"
OLLAMA_URL = "http://127.0.0.1:11434"


class _Family(NamedTuple):
    names: tuple[str, ...]
    """The variable of the vendor's own SDK comes first, and then its rivals."""
    key: str
    default_url: str | None = None
    """Without one, an unset variable stays unset, since setting it would turn something on."""
    key_form: str | None = None
    """The pattern of the keys that the vendor at `default_url` gives out."""


_FAMILIES = (
    _Family(
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        "OPENAI_API_KEY",
        OPENAI_URL,
        r"sk-((proj|svcacct|admin)-|.*T3BlbkFJ).*",
    ),
    _Family(
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
        "ANTHROPIC_API_KEY",
        ANTHROPIC_URL,
        r"sk-ant-.*",
    ),
    _Family(("OLLAMA_HOST",), "OLLAMA_API_KEY", OLLAMA_URL),
    _Family(("OLLAMA_API_BASE",), "OLLAMA_API_KEY", OLLAMA_URL),
    _Family(("OLLAMA_BASE_URL",), "OLLAMA_API_KEY"),
    _Family(("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"), "AZURE_OPENAI_API_KEY"),
    _Family(("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"), "GEMINI_API_KEY"),
)


@dataclass(frozen=True)
class Upstream:
    """Where the calls go that an application sends by one variable."""

    variable: str
    address: Address | None
    vendor: str | None = None
    fault: ProviderError | None = None
    """Why it has no address. That matters only to an application that uses the variable."""
    guessed_from: _Family | None = None
    """Set when the address is a vendor's default, because the user gave none."""

    def require_own_key(self, keys: Sequence[str]) -> None:
        """Code may read the variable with a default of its own, such as a company's gateway.

        The observer cannot see that default, so a vendor gets only calls with its own keys.
        """
        family = self.guessed_from
        if family and family.key_form and not any(re.fullmatch(family.key_form, k) for k in keys):
            raise ProviderError(
                f"The call was not sent, because {self.variable} is not set and the application "
                f"has no key for {family.default_url}. Put such a key in {family.key}, or the "
                f"server's address in {self.variable}.",
                Failure.REQUEST,
            )

    def behind(self, prefix: str) -> str:
        """The variable's value in a child. It ends as the real one does, since SDKs look there."""
        if self.address is None:
            return prefix
        return prefix + self.address.url(self.address.path).removeprefix(self.address.origin)

    def target(self, path: str) -> str:
        """Vercel's SDK expects ANTHROPIC_BASE_URL to end in /v1, and the others do not."""
        is_anthropic = self.address and self.address.origin == ANTHROPIC_URL
        return f"/v1{path}" if is_anthropic and path.startswith("/messages") else path


def upstreams(environment: Environment) -> Iterator[Upstream]:
    """Gives one for each variable to set in a child, so that no call changes its destination."""
    for family in _FAMILIES:
        given = [name for name in family.names if environment.get(name)]
        for name in family.names:
            if name in given:
                yield _upstream(name, name, family, environment)
            elif family.default_url and not (name == "OPENAI_BASE_URL" and given):
                # LiteLLM prefers OPENAI_BASE_URL, so setting it would hide the user's rival.
                source = family.names[0] if family.names[0] in given else name
                yield _upstream(name, source, family, environment)


def _upstream(name: str, source: str, family: _Family, environment: Environment) -> Upstream:
    listens = source == "OLLAMA_HOST" and environment.get(source)
    variables = Variables(
        "" if listens else source, family.key, family.default_url, server_url=source
    )
    try:
        address = resolve(variables, environment)
    except ProviderError as error:
        return Upstream(name, None, fault=error)
    vendor = vendor_at(address.origin, family.names[0])
    return Upstream(name, address, vendor, guessed_from=None if environment.get(source) else family)
