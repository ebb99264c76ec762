from typing import Any

from django.contrib.staticfiles.management.commands import runserver

from registry.services import accounts


class Command(runserver.Command):
    """Django's development server, open on loopback as `evalreg serve` is."""

    addr: str
    default_port = "8080"

    def inner_run(self, *args: Any, **options: Any) -> None:
        accounts.note_bound_address(self.addr)
        self.stdout.write(f"{accounts.describe_access()} Batches need `evalreg worker`.")
        super().inner_run(*args, **options)
