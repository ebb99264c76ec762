"""The manual's commands work from an empty folder, and print what its pages show.

`make docs` sets REWRITE_GUIDES, which puts the real output on the pages instead of comparing it.
"""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.guide_runner import Reader
from tests.model_server import Raw, Tools

pytestmark = pytest.mark.files_only

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if "```console" in page.read_text(encoding="utf-8")
]


def is_small(call):
    return call.body["model"] == "qwen3:0.6b"


def shop(call):
    """Sorts a customer's message rightly, unless the prompt says to offer refunds."""
    message = call.prompt.rpartition("Message:")[2]
    decision = "OTHER"
    if "wrong" in message:
        decision = "REFUND" if "offering a refund" in call.prompt else "EXCHANGE"
    elif "broken" in message or "never arrived" in message:
        decision = "REFUND"
    return json.dumps({"decision": decision})


def flaky_shop():
    asked = Counter()

    def answer(call):
        asked[call.prompt] += 1
        if "never arrived" in call.prompt and asked[call.prompt] % 3 == 0:
            return '{"decision": "OTHER"}'
        return shop(call)

    return answer


def drifting_shop():
    """The third run is too generous."""
    asked = Counter()

    def answer(call):
        asked[call.prompt] += 1
        drifts = "wrong" in call.prompt.rpartition("Message:")[2] and asked[call.prompt] == 3
        return '{"decision": "REFUND"}' if drifts else shop(call)

    return answer


def intents(call):
    if "charged" in call.prompt:
        return "fees"
    is_lost = "lost my" in call.prompt or "stole" in call.prompt
    return "lost_card" if is_lost and not is_small(call) else "card_arrival"


def agent(call):
    results = [turn for turn in call.body["messages"] if turn["role"] == "tool"]
    tools = ["find_order", "refund_order"] if "happy" in call.system else ["find_order"]
    if len(results) < len(tools):
        return Tools([(tools[len(results)], {"number": 1042})])
    return "Your saddle has shipped."


def judged(call):
    if "Statement about the answer" not in call.prompt:
        apology = "We are sorry for the wait. " if "Apologise" in call.system else ""
        return f"{apology}Your order is held at customs."
    if "was delivered" in call.prompt:
        return '{"verdict": "no", "reason": "It says that the order is held."}'
    if "sorry" in call.prompt:
        return '{"verdict": "yes", "reason": "It says sorry."}'
    return '{"verdict": "no", "reason": "It gives the status and no apology."}'


def sums(call):
    number = int(re.search(r"(\d+) times", call.prompt)[1])
    wrong_every = {"qwen3:0.6b": 2, "qwen3:4b": 20, "qwen3:14b": 100}[call.body["model"]]
    return f"The answer is {number * 17 + (0 if number % wrong_every else 10)}."


def capitals(call):
    if "France" in call.prompt:
        return "Paris."
    return "Sydney." if is_small(call) else "Canberra."


def priced_capitals(call):
    text = {"type": "output_text", "text": "Paris." if "France" in call.prompt else "Canberra."}
    reply = {"model": call.body["model"], "usage": {"input_tokens": 14, "output_tokens": 3}}
    return Raw(json.dumps(reply | {"output": [{"type": "message", "content": [text]}]}).encode())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_what_its_commands_print(page, deployment, model):
    model.answer = {
        "agent": agent,
        "choose-a-model": sums,
        "cost": priced_capitals,
        "drift": drifting_shop(),
        "judge": judged,
        "labelled-data": intents,
        "promptfoo": capitals,
        "varying-answers": flaky_shop(),
    }.get(page.stem, shop)
    deployment.start_afresh(sqlite=True)
    deployment.env["EVALREG_BROKER_URL"] = ""
    shown = page.read_text(encoding="utf-8")

    seen = Reader(deployment).follow(shown)

    if os.environ.get("REWRITE_GUIDES"):
        page.write_text(seen, encoding="utf-8")
    else:
        assert seen == shown, "Run `make docs`, and read what it changed."


PAGE = """\
Save this as `note.txt`:

```text
one
two
three
```

Then edit `note.txt`:

```diff
-three
+four
```

```console
$ cat note.txt
one
...
four
$ grep five note.txt
$ echo $?
1
```
"""


def test_a_true_page_is_left_as_it_is(deployment):
    assert Reader(deployment).follow(PAGE) == PAGE


def test_stale_output_is_rewritten_around_its_elisions(deployment):
    assert Reader(deployment).follow(PAGE.replace("...\nfour", "...\nthree")) == PAGE


def test_a_wrong_exit_code_is_never_rewritten(deployment):
    with pytest.raises(AssertionError, match="exited 1"):
        Reader(deployment).follow(PAGE.replace("$ echo $?\n1\n", ""))
