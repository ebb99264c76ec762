"""Who is let in: groups, superusers, API tokens and the open server."""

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
ACTS = {
    Right.READ: "read",
    Right.EDIT: "edit and run",
    Right.REVIEW: "record results",
    Right.APPROVE: "approve baselines",
}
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


def is_last_superuser(user: User) -> bool:
    """Whether no other superuser could log in. The answer holds until the transaction ends."""
    superusers = User.objects.filter(is_superuser=True, is_staff=True, is_active=True)
    locked = superusers.select_for_update().order_by("pk")
    return [each.pk for each in locked if each.has_usable_password()] == [user.pk]


@transaction.atomic
def create_token(*, username: str, groups: Sequence[str] = ()) -> str:
    """With `groups`, the token has only their rights, and its user joins any that they need."""
    user = User.objects.select_for_update().filter(username=username).first()
    if user is None:
        if not groups:
            raise NotFound(
                f"There is no user {username!r}. To create one, add --group with any of: "
                f"{', '.join(GROUPS)}."
            )
        user = _create_user(username)
    if not user.is_active:
        raise InvalidState(f"User {username!r} is inactive, so a token of theirs would not work.")
    if lacking := [name for name in groups if not user.has_perm(GROUPS[name])]:
        _keep_tokens_as_they_are(user)
        user.groups.add(*Group.objects.filter(name__in=lacking))
    secret = f"evr_{secrets.token_hex(24)}"
    ApiToken.objects.create(
        user=user,
        prefix=secret[:TOKEN_PREFIX_LENGTH],
        digest=_digest(secret),
        groups=[name for name in GROUPS if name in groups] or None,
    )
    return secret


def _create_user(username: str) -> User:
    user = User(username=username, is_staff=True)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise InvalidInput({"user": error.messages}) from None
    user.save()
    return user


def _keep_tokens_as_they_are(user: User) -> None:
    """Limits each token to the rights that it has now, so that it gains none with its user."""
    for token in ApiToken.objects.filter(user=user, revoked_at=None):
        token.groups = [GROUP_WITH[right] for right in rights_of(token)]
        token.save(update_fields=["groups"])


def revoke_tokens(*, tokens: QuerySet[ApiToken]) -> int:
    return tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def find_token(secret: str) -> ApiToken | None:
    working = ApiToken.objects.filter(revoked_at=None, user__is_active=True)
    return working.filter(digest=_digest(secret)).select_related("user").first()


def rights_of(token: ApiToken) -> list[Right]:
    """The rights that both the token's groups and its user have."""
    names = GROUPS if token.groups is None else token.groups
    allowed = {right for name in names for right in (Right.READ, GROUPS[name])}
    return [right for right in Right if right in allowed and token.user.has_perm(right)]


def describe_rights(token: ApiToken) -> str:
    return ", ".join(ACTS[right] for right in rights_of(token)) or "do nothing"


def describe_new_token(secret: str) -> str:
    token = ApiToken.objects.get(digest=_digest(secret))
    user = token.user
    groups = ", ".join(user.groups.order_by("pk").values_list("name", flat=True))
    standing = "a superuser" if user.is_superuser else f"in {groups or 'no group'}"
    return f"This token may {describe_rights(token)}. Its user {user} is {standing}."


def _digest(secret: str) -> str:
    # A token is 192 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()
