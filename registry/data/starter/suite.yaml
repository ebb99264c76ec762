name: refund-policy

# The prompt is sent as written, with {{message}} filled in from each case.
promptFile: prompt.txt
promptMode: TEMPLATE

# Name your own model here. The two answers files need none: they were recorded from
# SmolLM2 1.7B, with this prompt and with a careless edit of it.
provider: OLLAMA
modelName: qwen3:4b
temperature: 0
runConfig: {numPredict: 128}

cases: cases.csv
