import click


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands, such as changepassword."""
    from django.conf import settings
    from django.core.management import execute_from_command_line

    # Django would hide a bad setting behind "unknown command".
    settings.INSTALLED_APPS  # noqa: B018
    execute_from_command_line(["evalreg manage", *arguments])
