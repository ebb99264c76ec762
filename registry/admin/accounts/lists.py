"""Users, groups and tokens. Only a superuser changes who may do what."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.forms import CheckboxSelectMultiple
from django.http import HttpRequest

from registry.admin.accounts.forms import AccountForm, PasswordForm
from registry.admin.accounts.tokens import GROUPS_HELP, NewToken, TokenPage, visible_tokens
from registry.admin.shared.lists import ReadOnlyList
from registry.models import ApiToken
from registry.services import accounts
from registry.templatetags.workspace import badge


class AccountAdmin(UserAdmin):
    """Only for superusers, because anyone who may edit users could give themselves any right."""

    form = AccountForm
    change_password_form = PasswordForm
    actions = None
    filter_horizontal = ()
    show_facets = admin.ShowFacets.NEVER
    list_display = ("username", "email", "member_of", "is_active", "is_superuser")
    list_filter = ("groups", "is_active", "is_superuser")
    fieldsets = (
        (None, {"fields": ("username", "password", "first_name", "last_name", "email")}),
        ("Access", {"fields": ("groups", "is_active", "is_staff", "is_superuser")}),
    )
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "groups")}),)

    def has_module_permission(self, request: Any) -> bool:
        return request.user.is_superuser

    def has_add_permission(self, request: Any) -> bool:
        return request.user.is_superuser

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return request.user.is_superuser

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        return request.user.is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        """Users cannot remove their own access."""
        return ("is_active", "is_staff", "is_superuser") if obj == request.user else ()

    @transaction.atomic
    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        return super().user_change_password(request, id, form_url)

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return db_field.formfield(widget=CheckboxSelectMultiple, help_text=GROUPS_HELP)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff |= not change  # without it, a new user could not log in
        super().save_model(request, obj, form, change)

    @admin.display(description="groups")
    def member_of(self, user: User) -> str:
        return ", ".join(sorted(group.name for group in user.groups.all()))


class GroupAdmin(ReadOnlyList):
    list_display = ("name", "rights")
    search_fields = ("name",)
    ordering = ("pk",)
    prefetch = ("permissions",)

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return request.user.is_superuser

    def rights(self, group: Group) -> str:
        return "; ".join(permission.name for permission in group.permissions.all())


class StatusFilter(admin.SimpleListFilter):
    title = parameter_name = "status"
    statuses = {
        "active": Q(revoked_at=None, user__is_active=True),
        "inactive": Q(revoked_at=None, user__is_active=False),
        "revoked": Q(revoked_at__isnull=False),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name.capitalize()) for name in self.statuses]

    def queryset(self, request: HttpRequest, queryset: QuerySet[ApiToken]) -> QuerySet[ApiToken]:
        return queryset.filter(self.statuses.get(self.value() or "", Q()))


class TokenAdmin(ReadOnlyList):
    pages = {"add": ("add/", NewToken), "change": ("<id:pk>/change/", TokenPage)}
    list_display = ("__str__", "user", "limit", "status", "created")
    list_filter = (StatusFilter,)
    search_fields = ("prefix", "user__username")
    prefetch = ("user",)
    actions = ("revoke",)

    def get_queryset(self, request: Any) -> QuerySet[ApiToken]:
        return visible_tokens(request, super().get_queryset(request))

    def has_add_permission(self, request: Any) -> bool:
        return request.user.is_superuser

    def has_revoke_permission(self, request: Any) -> bool:
        return request.user.is_superuser

    @admin.display(description="limited to")
    def limit(self, token: ApiToken) -> str:
        return "its user's groups" if token.groups is None else ", ".join(token.groups) or "nothing"

    def status(self, token: ApiToken) -> str:
        return badge(token.status)

    @admin.action(description="Revoke the selected tokens", permissions=["revoke"])
    def revoke(self, request: HttpRequest, tokens: QuerySet[ApiToken]) -> None:
        messages.success(request, f"Tokens revoked: {accounts.revoke_tokens(tokens=tokens)}.")
