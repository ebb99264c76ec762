"""Who is let in: groups, the first administrator, API tokens and the open server."""

import hashlib
import secrets
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from evaluation.common.errors import InvalidInput
from providers import is_loopback
from registry.errors import InvalidState, NotFound
from registry.models import ApiToken


class Right(StrEnum):
    READ = "registry.read"
    EDIT = "registry.edit"
    REVIEW = "registry.review"
    APPROVE = "registry.approve"


GROUPS = {
    "viewer": Right.READ,
    "editor": Right.EDIT,
    "reviewer": Right.REVIEW,
    "approver": Right.APPROVE,
}
GROUP_WITH = {right: name for name, right in GROUPS.items()}
TOKEN_PREFIX_LENGTH = 12


def note_bound_address(host: str) -> None:
    """Only a server that calls this with a loopback address is open by default."""
    settings.EVALREG_ON_LOOPBACK = is_loopback(host)


def api_is_open() -> bool:
    required = settings.EVALREG_REQUIRE_AUTH
    return settings.EVALREG_ON_LOOPBACK if required is None else not required


def describe_access() -> str:
    if not api_is_open():
        return "The API needs a token: evalreg token create USER"
    if settings.EVALREG_REQUIRE_AUTH is None:
        return "The API needs no token, because only this machine can reach it."
    return "WARNING: the API needs no token, because EVALREG_REQUIRE_AUTH is false."


def create_groups(sender: AppConfig, using: str, **_: Any) -> None:
    create_permissions(sender, verbosity=0, using=using)
    for name, right in GROUPS.items():
        codenames = [each.partition(".")[2] for each in (Right.READ, right)]
        group, _created = Group.objects.get_or_create(name=name)
        group.permissions.add(
            *Permission.objects.filter(content_type__app_label="registry", codename__in=codenames)
        )


def create_first_admin() -> str | None:
    """Returns the new password, or None when there is an administrator already."""
    if User.objects.filter(is_superuser=True).exists():
        return None
    password = secrets.token_urlsafe(12)
    try:
        with transaction.atomic():
            User.objects.create_superuser("admin", password=password)
    except IntegrityError:
        return None
    return password


@transaction.atomic
def create_token(*, username: str, groups: Sequence[str] = ()) -> str:
    user = User.objects.filter(username=username).first()
    if user is None:
        if not groups:
            raise NotFound(
                f"There is no user {username!r}. To create one, add --group with any of: "
                f"{', '.join(GROUPS)}."
            )
        user = User(username=username, is_staff=True)
        user.set_unusable_password()
        try:
            user.full_clean()
        except ValidationError as error:
            raise InvalidInput({"user": error.messages}) from None
        user.save()
    if not user.is_active:
        raise InvalidState(f"User {username!r} is inactive, so a token of theirs would not work.")
    user.groups.add(*Group.objects.filter(name__in=groups))
    token = f"evr_{secrets.token_hex(24)}"
    ApiToken.objects.create(user=user, prefix=token[:TOKEN_PREFIX_LENGTH], digest=_digest(token))
    return token


def revoke_tokens(*, tokens: QuerySet[ApiToken]) -> int:
    return tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def token_owner(token: str) -> User | None:
    found = ApiToken.objects.filter(digest=_digest(token), revoked_at=None, user__is_active=True)
    row = found.select_related("user").first()
    return row.user if row else None


def _digest(token: str) -> str:
    # A token is 192 random bits, so a fast hash is enough.
    return hashlib.sha256(token.encode()).hexdigest()
