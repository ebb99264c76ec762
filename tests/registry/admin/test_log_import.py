import gzip

from django.core.files.uploadedfile import SimpleUploadedFile

from registry.admin.shared.pages import url
from registry.services import cases
from tests.evaluation.logs.support import chat, lines
from tests.factories import WorkflowFactory
from tests.registry.admin.support import text_of

LOG = lines(
    chat("Mail <b>ann@example.com</b>", "Sent", system="Be brief."),
    chat("Where is it?", "No idea", system="Be brief.", feedback="down"),
)


def send(client, workflow, content=LOG, name="log.jsonl", **values):
    address = url("registry_evaluationcase_import", workflowId=workflow.pk)
    file = SimpleUploadedFile(name, content)
    return client.post(address, values | {"file": file}, follow=True)


def test_a_log_is_previewed_sampled_and_collected_again(root, settings):
    workflow = WorkflowFactory()
    page = send(root, workflow)
    assert "Replaced 1 value with placeholders" in text_of(page)
    assert "Be brief." in text_of(page)
    assert b"&lt;b&gt;[EMAIL_1]" in page.content
    assert b"ann@" not in page.content
    assert not workflow.cases.exists()

    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 0  # as a large file arrives
    send(root, workflow, gzip.compress(LOG), "log.gz", sample=1, confirm="")
    (case,) = workflow.cases.all()
    assert case.current.definition.tags[0] == "feedback:bad"
    cases.update_case(case=case, fields={"name": "mine", "requiredFacts": ["depot"]})

    assert "1 new, 0 updated" in text_of(send(root, workflow, confirm="", no_redact="on"))
    mine, new = (each.current.definition for each in workflow.cases.order_by("pk"))
    assert mine.required_facts == ["depot"]
    assert "ann@example.com" in new.messages[0]["content"]


def test_the_form_can_say_what_a_file_holds(root):
    workflow, questions = WorkflowFactory(), lines(chat("Hi"))
    assert "Read 1 conversation" not in text_of(send(root, workflow, questions))
    assert "Read 1 conversation" in text_of(send(root, workflow, questions, holds="log"))
    assert "Read 2 conversations" not in text_of(send(root, workflow, holds="cases"))
    assert "no usable line" in text_of(send(root, workflow, b"{}", holds="log"))


def test_a_packed_log_is_held_to_the_limits_under_any_name(root):
    packed = gzip.compress(LOG + b" " * 21 * 2**20)
    assert "times its size" in text_of(send(root, WorkflowFactory(), packed))
