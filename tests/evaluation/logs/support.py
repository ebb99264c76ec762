import io
import json

from evaluation.logs.collecting import Collection


def turns(*texts):
    """The user and the assistant in turn."""
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def chat(*texts, **more):
    return {"messages": turns(*texts), **more}


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def collect(*logs, sample=None, known=(), redact=True):
    """Each log is bytes, or a list of records. Gives the cases' fields, and the collection."""
    with Collection(redact=redact) as collection:
        collection.know(known)
        for log in logs:
            collection.read(io.BytesIO(log if isinstance(log, bytes) else lines(*log)), "log")
        cases = [case.as_fields() for case in collection.new_cases(sample)]
        collection.system = collection.system_text()
    return cases, collection


def questions(cases):
    return [case["messages"][-1]["content"] for case in cases]
