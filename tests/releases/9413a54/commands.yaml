# Further commands that the release ran, each in its suite's folder once the baseline was approved.
# `model` names a function of tests/releases/model.py, and is `usual` by default.
agent:
  openai: {line: run suite.yaml --json --set provider=OPENAI, exits: 0}
  anthropic: {line: run suite.yaml --json --set provider=ANTHROPIC, exits: 0}
  gateway:
    line: run suite.yaml --json --set provider=OPENAI_COMPATIBLE --set endpoint=gateway
    exits: 0
auto:
  holding: {line: run suite.yaml --json, exits: 0}
  doubted: {line: run suite.yaml --json, model: stumbling, exits: 0}
  capped: {line: run suite.yaml --json --set maxCalls=6, model: worse, exits: 3}
labelled:
  partial: {line: run suite.yaml --json --tag easy, exits: 0}
  overridden: {line: run suite.yaml --json --set runConfig.seed=8 --set temperature=0.5, exits: 0}
  refreshed: {line: refresh suite.yaml --set cases=later.jsonl, exits: 0}
