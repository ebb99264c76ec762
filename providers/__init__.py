"""Calls to models and applications, behind one contract."""

from providers.client import Client, connect, setup_fault
from providers.contract import Failure, ModelSettings, ProviderError, Reply, Request, Stopped
from providers.environment import Environment
from providers.http.address import is_loopback
from providers.run_config import effective_config, without_secrets
from providers.table import PROVIDER_NAMES
from providers.validation import settings_faults, unsent_keys

__all__ = [
    "PROVIDER_NAMES",
    "Client",
    "Environment",
    "Failure",
    "ModelSettings",
    "ProviderError",
    "Reply",
    "Request",
    "Stopped",
    "connect",
    "effective_config",
    "is_loopback",
    "settings_faults",
    "setup_fault",
    "unsent_keys",
    "without_secrets",
]
