provider: OPENAI_COMPATIBLE
endpoint: gateway
modelName: scripted
runConfig: {seed: 7}
pricing: {inputPerMillion: 3, outputPerMillion: 15}
judge: {modelName: judge, pricing: {inputPerMillion: 1, outputPerMillion: 2}}
checks:
  - {type: finalAnswer, as: text, path: status, valueFrom: reference.status, metric: status}
thresholds:
  - {metric: passRate, min: 0.6}
