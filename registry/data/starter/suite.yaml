# yaml-language-server: $schema=suite.schema.json
name: refund-policy

# The prompt is sent as written, with {{message}} filled in from each case.
promptFile: prompt.txt
promptMode: TEMPLATE

# Name your own model here. The two answers files need none: they were recorded from
# SmolLM2 1.7B, with this prompt and with a careless edit of it.
provider: OLLAMA
modelName: qwen3:4b
# For steadier answers. Hosted reasoning models refuse it.
# temperature: 0
# For a model whose answers vary, to tell a regression from chance.
# repeats: auto

cases: cases.csv
