"""The reviewers' workspace. Imported with the routes, so commands never load it."""

from django.contrib.auth.models import Group, User

from registry import models
from registry.admin import accounts, baselines, batches, cases, history, prompts, runs, workflows
from registry.admin.sites import RegistrySite

site = RegistrySite()
site.register(models.Workflow, workflows.WorkflowAdmin)
site.register(models.PromptVersion, prompts.PromptAdmin)
site.register(models.EvaluationCase, cases.CaseAdmin)
site.register(models.EvaluationBatch, batches.BatchAdmin)
site.register(models.EvaluationRun, runs.RunAdmin)
site.register(models.Baseline, baselines.BaselineAdmin)
site.register(models.CaseRevision, history.RevisionAdmin)
site.register(models.BatchCase, history.BatchCaseAdmin)
site.register(models.Answer, history.AnswerAdmin)
site.register(models.Result, history.ResultAdmin)
site.register(models.JudgeVerdict, history.JudgeVerdictAdmin)
site.register(models.Worker, history.WorkerAdmin)
site.register(models.ApiToken, accounts.TokenAdmin)
site.register(User, accounts.AccountAdmin)
site.register(Group, accounts.GroupAdmin)
