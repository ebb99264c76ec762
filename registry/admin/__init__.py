"""The admin site, and the models that it lists.

Only the routes import this package, so commands start fast. Each model's `ModelAdmin` stands beside
its pages and names their routes in `pages`. `shared/` holds what several pages use.
"""

from django.contrib.auth.models import Group, User

from registry import models
from registry.admin import history
from registry.admin.accounts import AccountAdmin, GroupAdmin, TokenAdmin
from registry.admin.approvals import BaselineAdmin
from registry.admin.batch_pages import BatchAdmin
from registry.admin.cases.case_list import CaseAdmin
from registry.admin.prompt_pages import PromptAdmin
from registry.admin.run_pages import RunAdmin
from registry.admin.sites import RegistrySite
from registry.admin.workflow_pages import WorkflowAdmin

site = RegistrySite()
site.register(models.Workflow, WorkflowAdmin)
site.register(models.PromptVersion, PromptAdmin)
site.register(models.EvaluationCase, CaseAdmin)
site.register(models.EvaluationBatch, BatchAdmin)
site.register(models.EvaluationRun, RunAdmin)
site.register(models.Baseline, BaselineAdmin)
site.register(models.CaseRevision, history.RevisionAdmin)
site.register(models.BatchCase, history.BatchCaseAdmin)
site.register(models.Answer, history.AnswerAdmin)
site.register(models.Result, history.ResultAdmin)
site.register(models.JudgeVerdict, history.JudgementAdmin)
site.register(models.Text, history.TextAdmin)
site.register(models.Worker, history.WorkerAdmin)
site.register(models.ApiToken, TokenAdmin)
site.register(User, AccountAdmin)
site.register(Group, GroupAdmin)
