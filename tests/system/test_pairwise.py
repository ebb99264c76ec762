"""A pairwise batch on real workers."""

import threading

from tests.pairwise_judge import counts, fair, is_judge, script
from tests.processes import eventually, kill
from tests.registry.api.support import Api
from tests.registry.api.test_pairwise import compared, outcome, pairwise_flow, prompt


def test_a_killed_worker_costs_only_the_judgement_that_was_in_flight(deployment, model):
    reached, go_on = threading.Event(), threading.Event()

    def judge(call):
        if counts(model.calls)[1] == 14:  # among the controls
            reached.set()
            go_on.wait(90)
        return fair(call)

    model.answer = script(judge)
    api = Api(url=deployment.serve("--no-worker").url)
    killed = deployment.worker(EVALREG_LEASE_SECONDS="2")
    flow = pairwise_flow(api)
    batch = flow.queue(**prompt(flow, "Be curt."))
    eventually(reached.is_set)
    kill(killed)
    go_on.set()

    deployment.worker()
    assert outcome(compared(flow, flow.finish(batch))) == ("REGRESSED", 0, 12, 8)
    asked = [call.prompt for call in model.calls if is_judge(call)]
    assert (len(asked), len(set(asked)), counts(model.calls)[0]) == (45, 44, 40)
