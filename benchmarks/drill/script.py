"""What the model answers to one piece of work, and when."""

import json
import random
import re
import threading
import time
import uuid
from collections.abc import Callable

from benchmarks.drill.checks import Served
from tests.model_server import Call

CASES = [f"case-{number:02}" for number in range(60)]


class Script:
    """Holds back every case until it is let through, so that no work outruns its fault."""

    def __init__(self, chance: random.Random, concurrency: int) -> None:
        self.model = f"m{uuid.uuid4().hex}"
        """The model's name, by which calls and rows are traced to this work."""
        self.calls: list[Served] = []
        self.sabotage: Callable[[], object] = lambda: None
        """Gives what the model does in place of answering, or None."""
        self._delays = {case: chance.uniform(0, 0.01 * concurrency) for case in CASES}
        self._open = 0
        self._changed = threading.Condition()

    def let_through(self, cases: int = len(CASES)) -> None:
        """Answers that many of the first cases."""
        with self._changed:
            self._open = cases
            self._changed.notify_all()

    def answer(self, call: Call) -> object:
        case = re.findall(r"case-\d+", call.prompt)[0]
        status = "WRONG" if case.endswith("7") else "OK"
        with self._changed:
            fault = self.sabotage()
            output = json.dumps({"status": status, "call": len(self.calls)})
            self.calls.append(Served(case, None if fault else output))
            self._changed.wait_for(lambda: CASES.index(case) < self._open)
        time.sleep(self._delays[case])
        return fault or output
