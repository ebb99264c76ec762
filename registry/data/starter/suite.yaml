name: refund-policy
promptFile: prompt.txt
provider: OLLAMA
modelName: qwen3:4b
temperature: 0
runConfig: {numPredict: 128}
cases: cases.csv
