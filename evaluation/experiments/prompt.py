"""What the model is sent. Changing a frame changes answers, so it needs a new ruleset version."""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Annotated, Any, NamedTuple

import msgspec
import regex

from evaluation.cases.case import Case
from evaluation.cases.tools import plain_tool, schema_rule, tools_rule
from evaluation.common.digests import digest
from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.specs import Spec, about, fields_of, snake
from evaluation.common.text import clip
from evaluation.common.values import MISSING, JsonPath, as_text

DEFAULT_MAX_STEPS = 8
MAX_STEPS = 100

Turns = Sequence[Mapping[str, Any]]


class PromptMode(StrEnum):
    CONTROLLED = "CONTROLLED"
    TEMPLATE = "TEMPLATE"
    NONE = "NONE"
    """For an application, or for cases whose messages are the whole request."""


class SystemFrom(StrEnum):
    PROMPT = "PROMPT"
    CASE = "CASE"
    BOTH = "BOTH"


class OutputFormat(StrEnum):
    JSON = "JSON"
    TEXT = "TEXT"


# The format comes last, where small models heed it best. The frame names no field or value,
# since a small model would copy it into its answer.
_FRAME = """\
Instructions:
{instructions}

Input:
{input}

Follow the instructions using only facts from the input. If the input lacks what you need, \
say so in your answer instead of guessing."""
_FRAMES = {
    OutputFormat.JSON: f"{_FRAME}\nAnswer with one JSON object and nothing else.",
    OutputFormat.TEXT: _FRAME,
}

_ATTACHED = "The attached files are part of the input."

_KEY = r"\w[\w\-]*+(?:\ ++[\w\-]++)*+"
_MARKUP = regex.compile(
    rf"""
      \{{\{{ \s*+ " (?P<literal>\{{[{{%]) " \s*+ \}}\}}
    | (?P<stray>\{{\{{\{{ [^{{}}]*+ \}}\}}\}})                # Mustache's unescaped form
    | \{{\{{ \s*+ (?P<path>{_KEY} (?:\.{_KEY}|\[[0-9]++\])*+) \s*+ \}}\}}
    | (?P<stray>\{{\{{ (?!\{{|\s*+"[^"\n]*+"\s*+:) [^{{}}\n]*+ \}}{{0,2}})   # but not {{"key":
    | (?P<stray>\{{%[-+]?\s*+(?:if|for|set|include|extends|block|macro|raw)\b [^{{}}\n]*+ \}}?)
    """,
    regex.VERBOSE,
)
# This also finds what only another language of templates could fill in.
_LIKE_A_PLACEHOLDER = regex.compile(r"\{\{\{?\s*+\w[^{}\n]*+\}\}\}?")
_NO_PLACEHOLDER = (
    "A TEMPLATE with no placeholder never shows the model the case. Add one such as "
    "{{message}}, or use promptMode CONTROLLED."
)


def _output_schema_rule(schema: dict[str, Any]) -> tuple[str, ...]:
    if schema.keys() & {"schema", "json_schema"}:
        return ("Give the schema itself, without the object that a provider wants around it.",)
    return schema_rule(schema)


def is_system_turn(turn: Mapping[str, Any]) -> bool:
    return turn["role"] in ("system", "developer")


class Rendered(NamedTuple):
    prompt: str
    system: str | None


class Prompt(Spec, frozen=True, dict=True):
    """Renders from an input and not a case, so that expectations cannot reach the model."""

    text: Annotated[str, about("The instructions for the model.")] = msgspec.field(
        default="", name="promptText"
    )
    mode: Annotated[
        PromptMode,
        about(
            "`CONTROLLED` puts the text and the case's input in a fixed frame. `TEMPLATE` sends "
            "the text as written, with each `{{placeholder}}` filled in. `NONE` has no text."
        ),
    ] = msgspec.field(default=PromptMode.CONTROLLED, name="promptMode")
    system: Annotated[str | None, about("It is sent as the system message.")] = msgspec.field(
        default=None, name="systemPrompt"
    )
    output_format: Annotated[
        OutputFormat,
        about(
            "`JSON` requires one object, and `TEXT` accepts prose. With no prompt, or with "
            "tools, the default is `TEXT` unless there is an `outputSchema`."
        ),
    ] = OutputFormat.JSON
    tools: Annotated[
        list[dict[str, Any]] | None,
        about(
            "The tools that the model may call, each with a name, a description and parameters.",
            rule=tools_rule,
        ),
    ] = None
    output_schema: Annotated[
        dict[str, Any] | None,
        about("A JSON Schema that every answer must fit.", rule=_output_schema_rule),
    ] = None
    max_steps: Annotated[
        int | None,
        about(
            "How many model calls one answer with tools may take. The default is "
            f"{DEFAULT_MAX_STEPS}.",
            ge=1,
            le=MAX_STEPS,
        ),
    ] = None
    system_from: Annotated[
        SystemFrom | None,
        about(
            "What is sent when a case has a system turn of its own: the `PROMPT`'s system "
            "message, the `CASE`'s, or `BOTH`."
        ),
    ] = None

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "mode", PromptMode(self.mode))
        msgspec.structs.force_setattr(self, "output_format", OutputFormat(self.output_format))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Prompt":
        """An empty value means the same as none."""
        return super().of({key: value for key, value in given.items() if value})

    @cached_property
    def plain_tools(self) -> list[dict[str, Any]]:
        return list(map(plain_tool, self.tools or ()))

    def for_case(self, case: Case) -> "Prompt":
        """A case's own tools take the place of the prompt's."""
        return self.replace(tools=case.tools) if case.tools else self

    @property
    def most_steps(self) -> int:
        """How many calls to the model one answer may take."""
        return self.max_steps or DEFAULT_MAX_STEPS

    def as_fields(self) -> dict[str, Any]:
        """Leaves out the defaults, which must not change a prompt's derived version."""
        fields = fields_of(Prompt)
        given = {k: v for k, v in super().as_fields().items() if v != fields[k].default}
        return {"promptText": self.text} | given

    def conflicts(self, faulty: Container[str]) -> Iterator[tuple[str, str]]:
        if not any(key in faulty for key in ("promptText", "promptMode", "systemPrompt")):
            yield from ((key, fault) for key, found in self._faults.items() for fault in found)

    @cached_property
    def _faults(self) -> dict[str, list[str]]:
        if self.mode is PromptMode.NONE:
            return (
                {"promptText": ["promptMode NONE sends no text. Remove one."]} if self.text else {}
            )
        if not self.text.strip():
            return {"promptText": ["Must not be blank."]}
        templates = self._templates
        faults = {name: list(each.faults) for name, each in templates.items() if each.faults}
        if templates and not faults and not any(each.paths for each in templates.values()):
            return {"promptText": [_NO_PLACEHOLDER]}
        return faults

    @property
    def placeholders(self) -> list[JsonPath]:
        return [path for template in self._templates.values() for path in template.paths]

    @property
    def unfilled(self) -> str | None:
        """The first thing that looks like a placeholder, if the mode fills in none."""
        if self.mode is PromptMode.TEMPLATE:
            return None
        found = _LIKE_A_PLACEHOLDER.search(f"{self.text}\n{self.system or ''}")
        return clip(found[0]) if found else None

    @property
    def warnings(self) -> list[str]:
        advice = "To fill it in from each case, add `promptMode: TEMPLATE`."
        held = self.unfilled
        return [f"The prompt holds {held}, which is sent as it stands. {advice}"] if held else []

    @property
    def fixed_texts(self) -> list[str]:
        """The pieces of the prompt and the system prompt that are sent as they stand."""
        if not self._templates:
            return [self.text, self.system or ""]
        parts = (part for template in self._templates.values() for part in template.parts)
        return [part for part in parts if isinstance(part, str)]

    def missing_fields(self, input_payload: Mapping[str, Any]) -> list[str]:
        """The placeholders that this input cannot fill, each once."""
        paths = (path for each in self._sent(input_payload) for path in each.paths)
        return list(dict.fromkeys(p.written for p in paths if p.find(input_payload) is MISSING))

    def render_case(self, case: Case) -> Rendered:
        """Takes only the input from the case, and whether files go with it."""
        if not (case.attachments and case.is_prompted and self.mode is PromptMode.CONTROLLED):
            return self.render(case.input_payload)
        shown = [_shown(case.input_payload)] if case.input_payload else []
        return self._framed("\n".join([*shown, _ATTACHED]))

    def _framed(self, shown: str) -> Rendered:
        frame = _FRAMES[self.output_format]
        return Rendered(frame.format(instructions=self.text, input=shown), self.system or None)

    def render(self, input_payload: Mapping[str, Any]) -> Rendered:
        """Raises InvalidInput for a faulty template or a missing field.

        With no input there is no prompt, since the case's messages are the request.
        """
        if self.mode is not PromptMode.TEMPLATE:
            if self.mode is PromptMode.NONE or not input_payload:
                return Rendered("", self.system or None)
            return self._framed(_shown(input_payload))
        if self._faults:
            raise InvalidInput(self._faults)
        try:
            prompt, system = (each.fill(input_payload) for each in self._sent(input_payload))
        except KeyError:
            needs = [
                f"The prompt needs '{clip(name)}', which the input lacks."
                + suggest(name, input_payload)
                for name in self.missing_fields(input_payload)
            ]
            raise InvalidInput({"inputPayload": needs}) from None
        return Rendered(prompt, system or None)

    def keeps_system(self, messages: Turns) -> bool:
        """Whether the system prompt is sent to a case with these messages."""
        return self.system_from != SystemFrom.CASE or not any(map(is_system_turn, messages))

    def kept_turns(self, messages: Turns) -> Turns:
        """A stored prompt with no `systemFrom` keeps them all, as it did when it was run."""
        if self.system_from != SystemFrom.PROMPT:
            return messages
        return [turn for turn in messages if not is_system_turn(turn)]

    def _sent(self, input_payload: Mapping[str, Any]) -> list["_Template"]:
        templates = list(self._templates.values())
        return templates if input_payload or not templates else [_parse(""), templates[1]]

    @cached_property
    def _templates(self) -> dict[str, "_Template"]:
        if self.mode is not PromptMode.TEMPLATE:
            return {}
        return {"promptText": _parse(self.text), "systemPrompt": _parse(self.system or "")}


PROMPT_COLUMNS = tuple(map(snake, fields_of(Prompt)))
"""A prompt's fields, as the registry's tables name them."""


def _shown(input_payload: Mapping[str, Any]) -> str:
    return json.dumps(input_payload, indent=2, ensure_ascii=False)


def default_format(*, mode: Any, tools: Any, schema: Any) -> OutputFormat:
    """An agent ends in prose, and with no prompt nothing asks for JSON."""
    is_prose = (mode == PromptMode.NONE or tools) and not schema
    return OutputFormat.TEXT if is_prose else OutputFormat.JSON


def derived_version(fields: Mapping[str, Any]) -> str:
    """The label of a prompt whose author gave it none, from what `Prompt.as_fields` gives."""
    return digest(dict(sorted(fields.items())))[:12]


def split_placeholders(text: str) -> tuple[str, list[str]]:
    """Gives a piece of a template without its placeholders, and those as they are written."""
    placeholders = [match[0] for match in _MARKUP.finditer(text) if match["path"]]
    return _MARKUP.sub(" ", text), placeholders


class _Template(NamedTuple):
    parts: tuple[str | JsonPath, ...]
    paths: tuple[JsonPath, ...]
    faults: tuple[str, ...]

    def fill(self, values: Mapping[str, Any]) -> str:
        """Raises KeyError when a placeholder has no value."""
        found = [part if isinstance(part, str) else part.find(values) for part in self.parts]
        if any(value is MISSING for value in found):
            raise KeyError
        return "".join(map(as_text, found))


@lru_cache(maxsize=64)
def _parse(text: str) -> _Template:
    parts: list[str | JsonPath] = []
    faults = []
    position = 0
    for match in _MARKUP.finditer(text):
        parts.append(text[position : match.start()])
        position = match.end()
        if match["stray"]:
            faults.append(
                f"'{clip(match['stray'])}' is not a placeholder. Write {{{{field}}}} or "
                "{{a.b}}; there are no filters, conditions or loops. To send its opening as it "
                f'is, write {{{{"{match["stray"][:2]}"}}}}.'
            )
        else:
            parts.append(match["literal"] or JsonPath(match["path"]))
    parts.append(text[position:])
    paths = tuple(part for part in parts if isinstance(part, JsonPath))
    return _Template(tuple(parts), paths, tuple(dict.fromkeys(faults)))
