"""A scripted model and judge for the tests of the pairwise verdict.

The model's answer names its case and a quality. The judge prefers an answer to the right case,
and then the higher quality.
"""

import json
import re

JUDGE = {"provider": "OLLAMA", "modelName": "judge"}
PAIRWISE = {"criterion": "It is more helpful."}
_PART = re.compile(r"<(input|answer-A|answer-B)-(\w+)>\n(.*?)\n</\1-\2>", re.DOTALL)


def cases(count=20):
    return [{"name": f"c{n:02}", "inputPayload": {"q": f"topic{n:02}"}} for n in range(count)]


def is_judge(call):
    return call.body["model"].startswith("judge")


def said(winner, reason="It says more."):
    return json.dumps({"winner": winner, "reason": reason})


def parts(prompt):
    return {name: text for name, _, text in _PART.findall(prompt)}


def fair(call):
    shown = parts(call.prompt)
    topic = re.search(r"topic\d+", shown["input"])[0]
    a, b = (
        (topic in text, "great" in text, "poor" not in text)
        for text in (shown["answer-A"], shown["answer-B"])
    )
    return said("A" if a > b else "B" if b > a else "tie")


def answer(call):
    """`Be curt.` spoils the first twelve cases, and `Reword.` changes every answer's words."""
    topic = re.search(r"topic(\d+)", call.prompt)
    quality = "poor" if "Be curt." in call.prompt and int(topic[1]) < 12 else "fine"
    return f"{'Regarding' if 'Reword.' in call.prompt else 'About'} {topic[0]}: {quality}"


def script(judge=fair, model=answer):
    return lambda call: judge(call) if is_judge(call) else model(call)


def counts(calls):
    """How many calls went to the model, and how many to the judge."""
    judged = sum(map(is_judge, calls))
    return len(calls) - judged, judged
