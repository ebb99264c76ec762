import click

from registry.cli.base import Refused, open_registry


@click.group()
def token() -> None:
    """Create, list and revoke API tokens."""


@token.command()
@click.argument("user")
@click.option(
    "--group",
    "groups",
    multiple=True,
    type=click.Choice(["viewer", "editor", "reviewer", "approver"]),
    help="Give the token only this group's rights. USER is created or joins it if need be. "
    "Repeatable.",
)
def create(user: str, groups: tuple[str, ...]) -> None:
    """Print a new token for USER. It is shown only this once."""
    open_registry()
    from registry.services.accounts import create_first_admin, create_token, describe_new_token

    if user == "admin" and (password := create_first_admin()):
        click.echo(f"Admin login, shown only once: admin / {password}", err=True)
    secret = create_token(username=user, groups=groups)
    click.echo(describe_new_token(secret), err=True)
    click.echo(secret)


@token.command("list")
def list_tokens() -> None:
    """List tokens by their first characters."""
    open_registry()
    from registry.models import ApiToken

    for row in ApiToken.objects.select_related("user").order_by("pk"):
        state = row.status.lower()
        click.echo(f"{row.prefix}  {row.created_at:%Y-%m-%d}  {state:8}  {row.user.username}")


@token.command()
@click.argument("prefix")
def revoke(prefix: str) -> None:
    """Revoke a token, given whole or as `token list` shows it."""
    open_registry()
    from registry.models import ApiToken
    from registry.services.accounts import TOKEN_PREFIX_LENGTH, revoke_tokens

    if not revoke_tokens(tokens=ApiToken.objects.filter(prefix=prefix[:TOKEN_PREFIX_LENGTH])):
        raise Refused("No active token starts like that. See `evalreg token list`.")
    click.echo("Revoked.")
