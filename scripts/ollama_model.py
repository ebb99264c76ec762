"""Make an Ollama model from a small ChatML model on Hugging Face.

    python scripts/ollama_model.py HuggingFaceTB/SmolLM2-360M-Instruct smollm2-360m

For machines that cannot `ollama pull`. An Ollama server must be running; OLLAMA_HOST says where.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import requests

REQUIRED_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
OPTIONAL_FILES = ("generation_config.json", "special_tokens_map.json")

# Ollama refuses tools unless the template shows them. Without tools, this is plain ChatML. After a
# result they are hidden, because a model this small would only repeat its call.
CHATML = '''TEMPLATE """{{- $offer := true }}
{{- range .Messages }}{{ $offer = ne .Role "tool" }}{{ end }}
{{- if and .Tools $offer }}<|im_start|>system
You have these tools: <tools>{{ json .Tools }}</tools>
To use one, reply only <tool_call>[{"name": "its name", "arguments": {...}}]</tool_call><|im_end|>
{{ end }}
{{- range .Messages }}<|im_start|>{{ if eq .Role "tool" }}user
Here is the result. Answer my question from it, in one sentence.{{ else }}{{ .Role }}{{ end }}
{{ .Content }}
{{- if $offer }}{{ if .ToolCalls }}<tool_call>[
{{- range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{- end }}]</tool_call>{{ end }}
{{- else if .ToolCalls }}I will look that up.{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
'''


def download(repository: str, folder: Path) -> None:
    for name in REQUIRED_FILES + OPTIONAL_FILES:
        url = f"https://huggingface.co/{repository}/resolve/main/{name}"
        with requests.get(url, stream=True, timeout=300) as response:
            if name in OPTIONAL_FILES and response.status_code == 404:
                continue
            response.raise_for_status()
            print(f"Downloading {name}", flush=True)
            with (folder / name).open("wb") as file:
                file.writelines(response.iter_content(1 << 20))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repository", help="a Hugging Face model with one safetensors file")
    parser.add_argument("name", help="the name that the model gets in Ollama")
    parser.add_argument("--ollama", default="ollama", help="the ollama program to run")
    arguments = parser.parse_args()
    if shutil.which(arguments.ollama) is None:
        parser.error(f"{arguments.ollama} was not found. Install Ollama or give --ollama.")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        try:
            download(arguments.repository, folder)
        except requests.RequestException as error:
            print(f"Cannot download {arguments.repository}: {error}", file=sys.stderr)
            return 1
        modelfile = folder / "Modelfile"
        modelfile.write_text(f"FROM .\n{CHATML}", encoding="utf-8")
        return subprocess.call([arguments.ollama, "create", arguments.name, "-f", str(modelfile)])


if __name__ == "__main__":
    sys.exit(main())
