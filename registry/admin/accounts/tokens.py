"""Making a token, and a token's page."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.template.response import TemplateResponse

from registry.admin.shared.forms import ServiceForm
from registry.admin.shared.pages import FormPage, Page
from registry.models import ApiToken
from registry.services import accounts
from registry.templatetags.workspace import badge, when

GROUPS_HELP = (
    "All four can read. An editor writes and runs, a reviewer records results, "
    "and an approver approves baselines."
)


def visible_tokens(request: Any, tokens: QuerySet[ApiToken]) -> QuerySet[ApiToken]:
    return tokens if request.user.is_superuser else tokens.filter(user=request.user)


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
        # Shown in this reply, because a message would carry the secret in a cookie.
        return self.show(secret=secret, description=accounts.describe_new_token(secret))


class TokenPage(Page):
    template = "registry/record.html"

    @property
    def rows(self) -> QuerySet[ApiToken]:  # type: ignore[override]
        return visible_tokens(self.request, ApiToken.objects.all())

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
