"""What a provider is known to refuse is refused before any call."""

import pytest

pytestmark = pytest.mark.files_only

MAP = {"type": "object", "additionalProperties": {"type": "integer"}}


@pytest.mark.parametrize(
    ("provider", "changes", "words"),
    [
        ("OPENAI", {"tools": [{"name": "orders.find"}]}, "Rename 'orders.find'"),
        ("ANTHROPIC", {"tools": [{"name": "orders.find"}]}, "Rename 'orders.find'"),
        ("ANTHROPIC", {"runConfig": {"reasoningEffort": "minimal"}}, "must be one of low"),
        ("ANTHROPIC", {"outputSchema": {"properties": {"counts": MAP}}}, "free keys"),
        ("ANTHROPIC", {"outputSchema": {"type": "object"}}, "free keys"),
    ],
)
def test_it_is_refused_for_that_provider_alone(project, provider, changes, words):
    project.edit(provider=provider, **changes)
    done = project.run(exits=2)
    assert words in " ".join(done.stderr.split())
    assert done.calls == []

    project.edit(provider="OLLAMA")
    project.run("--dry-run")


def test_a_schema_that_is_not_sent_beside_tools_is_warned_of(project):
    project.edit(provider="OPENAI_COMPATIBLE", endpoint="gateway")
    project.edit(tools=[{"name": "find"}], outputSchema=MAP)

    assert "response_format in extraBody" in " ".join(project.run("--dry-run").stderr.split())
