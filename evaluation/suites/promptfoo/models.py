"""A configuration's providers as a suite's model settings. No address or key is copied."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from evaluation.casefiles.problems import quote
from evaluation.common.jsontext import dumps
from evaluation.experiments.settings import Settings
from evaluation.suites.promptfoo.losses import Losses, Unsupported, shaped
from evaluation.suites.promptfoo.nunjucks import DOCUMENTS, loaded, names_a_file

# The vendors that promptfoo calls by Chat Completions, with the defaults that it has for OpenAI.
_ADDRESSES = {
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "groq": "https://api.groq.com/openai/v1",
    "togetherai": "https://api.together.xyz/v1",
}
_VENDORS = ("anthropic", "ollama", *_ADDRESSES)
_APIS = ("chat", "responses", "messages", "completion")
_ID = re.compile(
    rf"(?P<vendor>{'|'.join(_VENDORS)}):(?:(?P<api>{'|'.join(_APIS)}):)?"
    r"(?P<model>[^{}]+)"
)
# Where an id names no API, these words in its model's name tell of another kind of model.
_NOT_CHAT = re.compile(
    r"""
      ^(?:assistant|agents?|chatkit|codex$|codex-(?:sdk|app|desktop|security)|claude-(?:agent|code))\b
    | ^codex:
    | (?:^|[-/_:.])
      (?:embed\w*|rerank\w*|moderations?|images?|dall-e|flux|stable-diffusion|video|sora|realtime
        |live|audio|speech|tts|whisper|transcri\w+|bge|minilm)\b
    | ^(?:ft:)?(?:gpt-3\.5-turbo-instruct|(?:text-)?(?:davinci|babbage|curie|ada))\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
# These vendors have no colon in a model's name, unless it is fine-tuned, so one follows a kind.
_KIND_AND_MODEL = re.compile(r"(?:openai|anthropic|groq|togetherai):(?!ft:)[a-z-]+:")
_OTHER_API = {"openai": "responses", "anthropic": "messages", "ollama": "completion"}
_HOST = re.compile(r"(?:.*?://)?(?:[^/]*@)?([^/?#]*)")
_REASONS = re.compile(r"(?:.*/)?(?:ft:)?(?:o[134]|gpt-[56])")
_TAKES_NO_TEMPERATURE = re.compile(
    r"claude-(?:opus-4[-.][7-9]\b|(?:opus|sonnet|fable|mythos)-[5-9]|haiku-(?:5[-.][5-9]|[6-9]))"
)
_COMPATIBLE = "OPENAI_COMPATIBLE"

_OPENAI = {"top_p": "topP", "reasoning_effort": "reasoningEffort", "max_tokens": "numPredict"}
_CHAT_ONLY = ("stop", "presence_penalty", "frequency_penalty", "response_format")
_SAMPLING = {"top_p": "topP", "top_k": "topK"}
_RUN_CONFIG = {
    "OPENAI": _OPENAI | dict.fromkeys(("max_completion_tokens", "max_output_tokens"), "numPredict"),
    _COMPATIBLE: _OPENAI | {"seed": "seed"},
    "ANTHROPIC": _SAMPLING | {"max_tokens": "numPredict"},
    "OLLAMA": _SAMPLING
    | {"num_predict": "numPredict", "num_ctx": "contextWindow", "seed": "seed", "think": "think"},
}
_EXTRA_BODY = {
    "OPENAI": (),
    _COMPATIBLE: (*_CHAT_ONLY, "max_completion_tokens"),
    "ANTHROPIC": ("stop_sequences",),
    "OLLAMA": ("format", "keep_alive"),
}
_CONNECTION = ("apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "headers", "organization")


class Model(NamedTuple):
    label: str
    fields: dict[str, Any]


def read_models(given: Any, folder: Path, losses: Losses) -> list[Model]:
    models = []
    for number, entry in enumerate(given if isinstance(given, list) else [given], 1):
        place = f"provider {number}"
        with losses.leaving_out("The provider", place):
            for each in _entries(entry, folder):
                with losses.leaving_out("The provider", place):
                    models.append(model_of(each, folder, losses, place))
    return models


def as_judge(model: Model) -> dict[str, Any]:
    """Makes a judge of a model, without the settings that were chosen for its answers."""
    kept = {k: v for k, v in model.fields.items() if k in ("provider", "modelName", "endpoint")}
    return kept | ({"temperature": 0} if "temperature" in model.fields else {})


def model_of(entry: Any, folder: Path, losses: Losses, place: str) -> Model:
    given = {"id": entry} if isinstance(entry, str) else shaped(entry, dict, "It")
    if "id" not in given and len(given) == 1:  # the id is the key
        ((name, inner),) = given.items()
        given = shaped(inner, dict, "It") | {"id": name}
    parts = _ID.fullmatch(name := shaped(given.get("id"), str, "Its id"))
    config = {k: v for k, v in shaped(given.get("config"), dict, "config").items() if v is not None}
    if not parts or not _is_chat(parts, config):
        raise Unsupported(
            f"{quote(name.partition('//')[0])} is not a chat model of {', '.join(_VENDORS)}. "
            "If it is one, write chat: before the model's name. A suite can also call a "
            "compatible server, an HTTP application or a Python function."
        )
    if vital := [key for key in ("transform", "prompts") if given.get(key) is not None]:
        raise Unsupported(f"It has {vital[0]}, which has no equivalent.")
    losses.other_keys(given, ("id", "label", "config"), place)
    provider = _provider(parts, config)
    fields = {"provider": provider, "modelName": parts["model"]}
    fields |= _endpoint(parts["vendor"], provider, config, losses, place)
    fields |= _settings(
        provider, _with_defaults(fields, config, losses, place), folder, losses, place
    )
    if faults := Settings.faults(fields):
        raise Unsupported(" ".join(f"{key}: {found[0]}" for key, found in faults.items()))
    if provider == "OPENAI" and not parts["api"]:
        difference = "OpenAI is called by its Responses API. openai:chat: keeps Chat Completions."
        losses.differences.add(difference, place)
    if provider == "OLLAMA" and (parts["api"] != "chat" or "think" not in config):
        difference = "Ollama is called by its chat API, with thinking off unless think is set."
        losses.differences.add(difference, place)
    return Model(str(given.get("label") or parts["model"]), fields)


def _is_chat(parts: re.Match[str], config: dict[str, Any]) -> bool:
    if parts["api"]:
        return parts["api"] in ("chat", _OTHER_API.get(parts["vendor"]))
    # Another server may be behind the id, and call its chat model anything, such as qwen3:4b.
    is_elsewhere = config.keys() & {"apiBaseUrl", "apiHost"}
    names_a_kind = not is_elsewhere and _KIND_AND_MODEL.match(parts[0])
    return not (names_a_kind or parts["model"] in _APIS or _NOT_CHAT.search(parts["model"]))


def _entries(entry: Any, folder: Path) -> Iterator[Any]:
    if names_a_file(entry) and entry.endswith(DOCUMENTS):
        entry = loaded(entry, folder)
    yield from entry if isinstance(entry, list) else [entry]


def _provider(parts: re.Match[str], config: dict[str, Any]) -> str:
    if parts["vendor"] != "openai":
        return _COMPATIBLE if parts["vendor"] in _ADDRESSES else parts["vendor"].upper()
    needs_chat = config.keys() & {"apiBaseUrl", "apiHost", "seed", *_CHAT_ONLY}
    return _COMPATIBLE if parts["api"] == "chat" or (needs_chat and not parts["api"]) else "OPENAI"


def _endpoint(
    vendor: str, provider: str, config: dict[str, Any], losses: Losses, place: str
) -> dict[str, str]:
    if provider != _COMPATIBLE and config.keys().isdisjoint(_CONNECTION):
        return {}
    host = _HOST.findall(str(config.get("apiBaseUrl") or config.get("apiHost") or ""))[0]
    name = "-".join(re.findall("[a-z0-9]+", host.lower()))[:64] or vendor
    variable = f"EVALREG_ENDPOINT_{name.upper().replace('-', '_')}"
    example = f", such as {_ADDRESSES[name]}" if name in _ADDRESSES else ""
    advice = f"Put the server's address in {variable}_URL{example}, its key in {variable}_KEY"
    if "headers" in config or "organization" in config:
        advice += f", and headers in {variable}_HEADERS"
    losses.differences.add(f"A suite holds no address or key. {advice}.", place)
    return {"endpoint": name}


def _with_defaults(
    fields: dict[str, Any], config: dict[str, Any], losses: Losses, place: str
) -> dict[str, Any]:
    """What promptfoo sends: its defaults are not the server's, and it holds some settings back."""
    provider, name = fields["provider"], fields["modelName"]
    defaults, held = {"temperature": 0, "max_tokens": 1024}, []
    if provider == "OLLAMA" or config.get("omitDefaults"):
        defaults = {}
    if provider == "ANTHROPIC":
        held = ["temperature"] if "top_p" in config else []
    elif provider != "OLLAMA" and _REASONS.match(name):
        held = ["temperature", "max_tokens"]
    elif provider != "OLLAMA":
        held = ["max_completion_tokens"]
        if "gpt-oss" not in name:
            held.append("reasoning_effort")
    for key in filter(config.__contains__, held):
        losses.differences.add(f"{key} is left out, since promptfoo does not send it.", place)
    if _TAKES_NO_TEMPERATURE.search(name):
        losses.differences.add("temperature is left out, since this model refuses it.", place)
        held.append("temperature")
    ignored = (*held, *_CONNECTION, "omitDefaults")
    return {key: value for key, value in (defaults | config).items() if key not in ignored}


def _settings(
    provider: str, config: dict[str, Any], folder: Path, losses: Losses, place: str
) -> dict[str, Any]:
    names = _RUN_CONFIG[provider]
    run_config = {names[key]: config[key] for key in config if key in names}
    extra: dict[str, Any] = {}
    for key in filter(config.__contains__, (*_EXTRA_BODY[provider], "passthrough")):
        with losses.leaving_out(f"The setting {key}", place):
            value = loaded(config[key], folder)
            if re.search(r"file://|\{\{|\{%", dumps(value)):
                raise Unsupported("It names a file or a var inside.")
            extra |= shaped(value, dict, "It") if key == "passthrough" else {key: value}
    known = ("temperature", "passthrough", *names, *_EXTRA_BODY[provider])
    losses.other_keys(config, known, f"the config of {place}")
    run_config |= {"extraBody": extra} if extra else {}
    settings = {"temperature": config.get("temperature"), "runConfig": run_config or None}
    return {key: value for key, value in settings.items() if value is not None}
