"""Rows for tests, made through the services so that they obey the same rules as users' rows."""

import factory
from django.contrib.auth.models import Group, User

from registry.models import EvaluationBatch, EvaluationCase, PromptVersion, Workflow
from registry.services import batches, cases, workflows


class ThroughService(factory.django.DjangoModelFactory):
    @classmethod
    def _create(cls, model_class, **fields):
        return cls.service(**fields)


class WorkflowFactory(ThroughService):
    class Meta:
        model = Workflow

    service = staticmethod(workflows.create_workflow)
    name = factory.Sequence("Workflow {}".format)


class PromptVersionFactory(ThroughService):
    class Meta:
        model = PromptVersion

    service = staticmethod(workflows.create_prompt_version)
    workflow = factory.SubFactory(WorkflowFactory)
    version = factory.Sequence("v{}".format)
    prompt_text = "Give the status of the order."


class CaseFactory(ThroughService):
    """Takes the API's field names. The scripted model's default answer passes it."""

    class Meta:
        model = EvaluationCase

    workflow = factory.SubFactory(WorkflowFactory)
    name = factory.Sequence("Case {}".format)
    taskType = "order-status"
    inputPayload = factory.LazyAttribute(lambda case: {"message": case.name})
    expectedOutput = {"status": "OK"}

    @staticmethod
    def service(*, workflow, **fields):
        return cases.create_case(workflow=workflow, fields=fields)


class BatchFactory(ThroughService):
    """Queued over the workflow's cases; `worker.run_queued_batches()` runs it in this process."""

    class Meta:
        model = EvaluationBatch

    service = staticmethod(batches.create_batch)
    prompt_version = factory.SubFactory(
        PromptVersionFactory, workflow=factory.SelfAttribute("..workflow")
    )
    model_name = "test-model"


def make_user(*groups, password="a-test-password"):
    user = User.objects.create_user(
        "-".join(groups) or "outsider", password=password, is_staff=True
    )
    user.groups.set([Group.objects.get(name=name) for name in groups])
    return user
