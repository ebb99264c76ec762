import re

import pytest
from django.apps import apps
from django.contrib.auth.models import Group, Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile

from registry.admin import site
from registry.admin.shared.pages import page_of, url
from registry.models import ApiToken
from registry.services import accounts, cases, runs
from registry.services.batch_status import cancel_batch
from tests.factories import BatchFactory
from tests.registry.admin.support import Form, crowd, text_of
from tests.registry.api.support import Api


def everything():
    models = (*apps.get_app_config("registry").get_models(), Group, User.groups.through)
    return [list(model.objects.order_by("pk").values()) for model in models]


def writes(scene):
    """Each write that the admin offers, with valid values, and the group that it needs."""
    workflow, case = scene.workflow, scene.cases[0]
    inside = {"workflowId": workflow.pk}
    settings = {"prompt_version": scene.v1.pk, "provider": "MANUAL", "model_name": "m"}
    new_case = {"name": "n", "task_type": "t", "input_payload": '{"a": 1}', "match_mode": "WORD"}
    upload = SimpleUploadedFile("cases.csv", b"name,input.a\nimported,1\n")
    single = runs.create_run(
        workflow=workflow, evaluation_case=case, prompt_version=scene.v1, model_name="m"
    )
    cancelled = cancel_batch(batch=BatchFactory(workflow=workflow))
    cases.update_case(case=scene.cases[1], fields={"requiredFacts": ["arrives"]})
    editing = [
        (url("registry_workflow_add"), {"name": "Another"}),
        (page_of(workflow, "edit"), {"name": "Renamed", "status": "ACTIVE"}),
        (page_of(scene.v1, "edit"), {"status": "DEPRECATED"}),
        (
            url("registry_promptversion_add", **inside),
            {
                "version": "next",
                "prompt_text": "p",
                "prompt_mode": "CONTROLLED",
                "output_format": "JSON",
                "status": "DRAFT",
            },
        ),
        (
            url("registry_evaluationbatch_add", **inside),
            settings | {"repeats": 1, "concurrency": 1},
        ),
        (page_of(BatchFactory(workflow=workflow), "cancel"), {}),
        (page_of(cancelled, "retry"), {}),
        (page_of(scene.new, "rescore"), {}),
        (url("compare_rescore", **scene.pair), {}),
        (url("registry_evaluationrun_start", caseId=case.pk), settings),
        (page_of(single, "execute"), {}),
        (url("registry_evaluationcase_add", **inside), new_case),
        (page_of(case, "edit"), new_case | {"name": "edited"}),
        (url("registry_evaluationcase_import", **inside), {"file": upload, "confirm": ""}),
    ]
    review = {"passed": "pass", "score": 90, "seen_result_id": scene.regressed.result_id}
    return [
        *(("editor", *write) for write in editing),
        ("reviewer", page_of(scene.regressed), review),
        ("approver", page_of(scene.new, "approve"), {"name": "production"}),
    ]


@pytest.mark.parametrize("group", ["viewer", "editor", "reviewer", "approver"])
def test_each_write_needs_its_own_group(login, scene, model, group):
    client = login(group)
    for needed, address, values in writes(scene):
        before = everything()
        response = client.post(address, values)
        if needed == group:
            assert (response.status_code, everything() != before) == (302, True), address
        else:
            assert (response.status_code, everything() == before) == (403, True), address
            assert f"This needs the {needed} group" in text_of(response)


def test_a_viewer_is_offered_no_write_and_can_post_nowhere(login):
    viewer, addresses = login("viewer"), crowd("x", 1)
    before = everything()
    for address in addresses:
        page = viewer.get(address)
        assert page.status_code in (200, 403), address
        offers = page.content.decode()
        assert not any(end in offers for end in ("/add/", "/edit/", "/approve/", 'id="save"')), (
            address
        )
        viewer.post(address, {"action": "delete_selected", "_selected_action": 1, "post": "yes"})
    assert everything() == before


def test_nothing_is_shown_without_a_login_or_without_a_group(client, login):
    outsider = login("viewer")
    outsider.user.groups.clear()
    for address in crowd("x", 1):
        assert client.get(address).url.startswith("/admin/login/"), address
        assert outsider.get(address).status_code == 403, address


def test_not_even_a_superuser_can_delete_or_rewrite_history(root):
    crowd("x", 1)
    before, users = everything(), User.objects.count()
    for model in site._registry:
        base = url(f"{model._meta.app_label}_{model._meta.model_name}_changelist")
        pk = model.objects.order_by("pk").values_list("pk", flat=True).last() or 1
        root.post(base, {"action": "delete_selected", "_selected_action": pk, "post": "yes"})
        assert root.post(f"{base}{pk}/delete/", {"post": "yes"}).status_code in (403, 404)
        root.post(
            f"{base}{pk}/change/",
            {
                "name": "y",
                "raw_output": "y",
                "prompt_text": "y",
                "prompt_mode": "CONTROLLED",
                "output_format": "JSON",
            },
        )
    assert (everything(), User.objects.count()) == (before, users)


def test_djangos_own_permissions_do_not_open_users_groups_or_tokens(login):
    client = login("editor")
    client.user.user_permissions.set(Permission.objects.exclude(codename__in=["review", "approve"]))
    accounts.create_token(username="ci", groups=["approver"])
    token = ApiToken.objects.get()
    for address in (
        page_of(client.user),
        url("auth_user_add"),
        url("auth_user_password_change", client.user.pk),
        url("auth_group_changelist"),
        page_of(Group.objects.first()),
    ):
        assert client.get(address).status_code == 403, address
    promotion = {"user": client.user.username, "groups": "approver"}
    assert client.post(url("registry_apitoken_add"), promotion).status_code == 403
    assert client.post(page_of(client.user), {"is_superuser": "on"}).status_code == 403
    assert client.get(page_of(token)).status_code == 404
    tokens = url("registry_apitoken_changelist")
    client.post(tokens, {"action": "revoke", "_selected_action": token.pk, "index": 0})
    assert ApiToken.objects.get().revoked_at is None


def test_a_superuser_revokes_a_token_whose_hash_is_never_shown(root):
    secret = accounts.create_token(username="ci", groups=["viewer"])
    token = ApiToken.objects.get()
    assert token.digest not in root.get(page_of(token)).content.decode()
    chosen = {"action": "revoke", "_selected_action": token.pk, "index": 0}
    assert "Revoked" in text_of(root.post(url("registry_apitoken_changelist"), chosen, follow=True))
    assert accounts.find_token(secret) is None


def test_a_new_user_can_log_in_at_once(root, client):
    password = "a long enough one"
    Form(root.get(url("auth_user_add")), "username").send(
        username="rita",
        password1=password,
        password2=password,
        groups=Group.objects.get(name="reviewer").pk,
    )
    page = client.post(url("login"), {"username": "rita", "password": password}, follow=True)
    assert "Start with a workflow" in text_of(page)


def test_a_superuser_cannot_lock_themselves_out(root):
    root.post(page_of(root.user), {"username": "renamed"})
    user = User.objects.get(username="renamed")
    assert (user.is_superuser, user.is_staff, user.is_active) == (True, True, True)


def test_the_last_superuser_who_can_log_in_keeps_a_password(root):
    root.user.set_password("a long enough one")
    root.user.save()
    root.force_login(root.user)
    other = User.objects.create_superuser("other")
    address = url("auth_user_password_change", root.user.pk)
    disable = {"usable_password": "false", "unset-password": "yes"}
    assert "only superuser who can log in" in text_of(root.post(address, disable))
    assert User.objects.get(username="root").has_usable_password()

    # As when two superusers remove each other at once, and both were let in before either saved.
    root.force_login(other)
    demotion = root.post(page_of(root.user), {"username": "root", "is_active": "on"})
    assert "only superuser who can log in" in text_of(demotion)

    other.set_password("a long enough one")
    other.save()
    root.force_login(other)
    assert root.post(address, disable).status_code == 302


def test_a_superuser_makes_a_token_that_is_shown_once_and_stops_with_its_user(root):
    form = Form(root.get(url("registry_apitoken_add")), "user")
    assert "Choose at least one" in text_of(form.send(user="ci"))
    assert "valid username" in text_of(form.send(user="two words", groups="viewer"))
    made = form.send(user="ci", groups="reviewer")
    assert "This token may read, record results." in text_of(made)
    assert "no-store" in made["Cache-Control"]
    secret = re.search(r"evr_\w{48}", text_of(made))[0]
    api = Api(headers={"Authorization": f"Bearer {secret}"})
    assert api.get() == []
    api.refused(403, "POST")

    User.objects.filter(username="ci").update(is_active=False)
    for address in (url("registry_apitoken_changelist"), page_of(ApiToken.objects.get())):
        said = text_of(root.get(address))
        assert ("Inactive" in said, secret in said) == (True, False)
    for status in ("active", "inactive", "revoked"):
        said = text_of(root.get(url("registry_apitoken_changelist"), {"status": status}))
        assert (secret[:12] in said) == (status == "inactive")
