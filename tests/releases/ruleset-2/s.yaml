name: s
provider: MANUAL
modelName: m
promptText: Say.
checks: [{type: contains, value: SECRET, negate: true, critical: true}]
cases:
- {name: a, inputPayload: {q: 1}, expectedOutput: {status: OK}}
- {name: b, inputPayload: {q: 2}, expectedOutput: {status: OK}}
