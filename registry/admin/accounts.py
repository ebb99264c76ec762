"""Users, groups and tokens."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import AdminPasswordChangeForm, UserChangeForm
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.forms import CheckboxSelectMultiple
from django.http import HttpRequest, HttpResponseBase
from django.template.response import TemplateResponse

from registry.admin.shared.forms import ServiceForm
from registry.admin.shared.lists import ReadOnlyList
from registry.admin.shared.pages import FormPage, Page
from registry.models import ApiToken
from registry.services import accounts
from registry.services.accounts import is_last_superuser
from registry.templatetags.workspace import badge, when

LAST_SUPERUSER = "This is the only superuser who can log in. Make another one first."
GROUPS_HELP = (
    "All four can read. An editor writes and runs, a reviewer records results, "
    "and an approver approves baselines."
)


class AccountForm(UserChangeForm):
    def clean(self) -> Any:
        flags = ("is_active", "is_staff", "is_superuser")
        loses_access = any(self.cleaned_data.get(flag) is False for flag in flags)
        if loses_access and is_last_superuser(self.instance):
            raise ValidationError(LAST_SUPERUSER)
        return super().clean()


class PasswordForm(AdminPasswordChangeForm):
    def clean(self) -> Any:
        given = super().clean()
        if not self.cleaned_data["set_usable_password"] and is_last_superuser(self.user):
            self.add_error("usable_password", LAST_SUPERUSER)
        return given


class AccountAdmin(UserAdmin):
    """Only superusers may edit users, because whoever can could give themselves any right."""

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
        if not change:
            obj.is_staff = True  # Only staff can log in.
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


class TokenForm(ServiceForm):
    user = forms.CharField(
        max_length=150, help_text="A new name, such as ci, makes a user who has no password."
    )
    groups = forms.MultipleChoiceField(
        choices=[(name, name) for name in accounts.GROUPS],
        widget=forms.CheckboxSelectMultiple,
        help_text=f"{GROUPS_HELP} The user joins any that they lack.",
        error_messages={"required": "Choose at least one."},
    )


class NewToken(FormPage):
    template = "registry/account/token_form.html"
    title = "New API token"
    form_class = TokenForm
    button = "Create token"

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_superuser:
            raise PermissionDenied("Only a superuser can make a token.")
        return super().dispatch(request, *args, **kwargs)

    def save(self, form: TokenForm) -> TemplateResponse:
        given = form.cleaned_data
        secret = accounts.create_token(username=given["user"], groups=given["groups"])
        # The secret is shown in this reply, because a message would carry it in a cookie.
        return self.show(secret=secret, description=accounts.describe_new_token(secret))


class TokenPage(Page):
    template = "registry/record.html"

    @property
    def rows(self) -> QuerySet[ApiToken]:  # type: ignore[override]
        return _visible_tokens(self.request, ApiToken.objects.all())

    def context(self) -> dict[str, Any]:
        token = self.row
        entries = {
            "User": token.user,
            "Status": badge(token.status),
            "May": "do nothing" if token.revoked_at else accounts.describe_rights(token),
            "Created": when(token.created_at),
            "Revoked": when(token.revoked_at),
        }
        return {"title": str(token), "opts": token._meta, "entries": entries.items()}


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
        return _visible_tokens(request, super().get_queryset(request))

    def has_add_permission(self, request: Any) -> bool:
        return request.user.is_superuser

    def has_revoke_permission(self, request: Any) -> bool:
        return request.user.is_superuser

    @admin.display(description="limited to")
    def limit(self, token: ApiToken) -> str:
        if token.groups is None:
            return "its user's groups"
        return ", ".join(token.groups) or "nothing"

    def status(self, token: ApiToken) -> str:
        return badge(token.status)

    @admin.action(description="Revoke the selected tokens", permissions=["revoke"])
    def revoke(self, request: HttpRequest, tokens: QuerySet[ApiToken]) -> None:
        messages.success(request, f"Tokens revoked: {accounts.revoke_tokens(tokens=tokens)}.")


def _visible_tokens(request: Any, tokens: QuerySet[ApiToken]) -> QuerySet[ApiToken]:
    return tokens if request.user.is_superuser else tokens.filter(user=request.user)
