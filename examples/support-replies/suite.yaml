name: support-replies
systemPrompt: You answer customers of an online shop in one short, polite sentence.
promptFile: prompt.txt
promptMode: TEMPLATE
outputFormat: TEXT

provider: OLLAMA
modelName: smollm2-360m-q8
temperature: 0
runConfig: {numPredict: 80}

judge:
  provider: OLLAMA
  modelName: smollm2-1.7b-q8
  temperature: 0
  runConfig: {numPredict: 120}

checks:
  - {type: maxLength, value: 240}

cases: cases.yaml
