import pytest

from tests.agents.support import AGENTS, AgentProject


@pytest.fixture(params=AGENTS)
def agent(request, deployment, model):
    return AgentProject(deployment, model, request.param)
