name: maths
modelName: qwen3:4b
promptMode: TEMPLATE
outputFormat: TEXT
promptText: "Solve this step by step, and end with the answer. {{question}}"
cases: cases.jsonl
columns: {id: name, question: input.question, solution: reference.answer}
checks:
  - {type: finalAnswer, as: number, valueFrom: reference.answer}
