"""Record the example's answers from a real model, through a running server.

    evalreg serve &
    python scripts/record_example.py smollm2-1.7b

Run it after any change to the example's cases or prompts. Answers are never edited by hand.
"""

import argparse
import json
import os
import sys
import uuid
from pathlib import Path
from typing import Any

import yaml
from api_client import Api, Failed

FOLDER = Path(__file__).resolve().parent.parent / "registry" / "data" / "example"
RECORDING = FOLDER / "recording.json"


def read(name: str) -> Any:
    return yaml.safe_load((FOLDER / name).read_text(encoding="utf-8"))


def record(api: Api, model: str) -> dict[str, Any]:
    workflow = f"/{api.post('', {'name': f'Example recording {uuid.uuid4().hex[:8]}'})['id']}"
    for case in read("cases.yaml"):
        api.post(f"{workflow}/evaluation-cases", case)
    settings = {"modelName": model, "temperature": 0, "runConfig": {"numPredict": 96}}
    recording = {}
    for prompt in read("prompts.yaml"):
        prompt_id = api.post(f"{workflow}/prompt-versions", prompt)["id"]
        body = {"promptVersionId": prompt_id, "provider": "OLLAMA", **settings}
        created = api.post(f"{workflow}/evaluation-batches", body)
        path = f"{workflow}/evaluation-batches/{created['id']}"
        batch = api.wait(path)
        runs = api.answered_runs(path)
        if len(runs) != batch["totalRuns"]:
            raise Failed(f"Batch {batch['id']} ended {batch['status']} with cases unanswered.")
        print(f"{prompt['version']}: {batch['passedRuns']} of {len(runs)} passed", flush=True)
        recording[prompt["version"]] = {
            **settings,
            "modelVersion": batch["modelVersion"],
            # These two let a test notice cases or prompts that changed after the recording.
            "rubricVersion": batch["rubricVersion"],
            "promptText": prompt["promptText"],
            "outputs": [{key: run[key] for key in ("caseName", "rawOutput")} for run in runs],
        }
    return recording


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a model in the server's Ollama")
    parser.add_argument("--url", default="http://127.0.0.1:8080", help="the server's address")
    parser.add_argument("--timeout", type=float, default=3600, help="seconds for each batch")
    arguments = parser.parse_args()
    api = Api(arguments.url, token=os.environ.get("EVALREG_TOKEN"), timeout=arguments.timeout)
    try:
        recording = record(api, arguments.model)
    except Failed as error:
        print(f"Nothing was recorded. {error}", file=sys.stderr)
        return 1
    text = json.dumps(recording, indent=2, ensure_ascii=False)
    RECORDING.write_text(f"{text}\n", encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
