import click

from registry.cli.base import open_registry
from registry.inbox.folder import Inbox


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands, such as changepassword."""
    run_django_command(["evalreg manage", *arguments])


def run_django_command(line: list[str]) -> None:
    from django.conf import settings
    from django.core.management import execute_from_command_line

    if Inbox(settings.EVALREG_INBOX).names():
        open_registry()
    execute_from_command_line(line)
