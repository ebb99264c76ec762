"""Comparing what a release said with what is said today."""

import json

import evaluation


def differences(old, new, place=""):
    """Each place where `new` lacks or changes a part of `old`.

    New keys are no difference, and neither are more reasons for a comparison's outcome or verdict.
    The order of keys counts, since a model sees it, except in a resource or a model's settings.
    """
    if place.endswith((".verdictReasons", ".comparisonReasons")):
        new = [reason for reason in new if reason in old]
        old, new = _critical_first(old), _critical_first(new)
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], f"{place}.{key}")
            else:
                yield f"{place}.{key} is gone"
        is_ours = old.keys() & {"createdAt", "modelName", "inputPayload"}
        if not is_ours and [k for k in new if k in old] != [k for k in old if k in new]:
            yield f"{place} has its keys in another order"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif type(old) is not type(new) or old != new:
        yield f"{place} was {old!r:.200} and is {new!r:.200}"


def _critical_first(reasons):
    """New critical failures lead the reasons, which they did not in the releases."""
    critical = sorted(reason for reason in reasons if " with a new critical failure (" in reason)
    return [*critical, *(reason for reason in reasons if reason not in critical)]


def without(names, value):
    """A copy of JSON that lacks these keys at every depth."""
    if isinstance(value, dict):
        return {key: without(names, inner) for key, inner in value.items() if key not in names}
    return [without(names, inner) for inner in value] if isinstance(value, list) else value


def as_read(report):
    """A report file's JSON, with its prompt as the product reads it from that format."""
    content = json.loads(report.read_bytes())
    content["promptVersion"] |= evaluation.load_report(report).experiment.prompt_fields()
    return content
