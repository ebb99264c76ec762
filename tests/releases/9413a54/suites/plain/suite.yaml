name: plain
workflow: Order status
promptFile: prompt.txt
modelName: scripted
temperature: 1
runConfig: {seed: 7, numPredict: 64, topP: 1, timeoutSeconds: 30, team: support}
pricing: {inputPerMillion: 3, outputPerMillion: 15.5}
cases: cases.csv
