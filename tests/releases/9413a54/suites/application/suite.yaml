name: application
promptText: The application has its own prompt.
outputFormat: TEXT
provider: HTTP
endpoint: app
modelName: app.py
runConfig: {answerPath: reply}
cases:
  - name: on time
    inputPayload: {order: A-1, total: 19.90}
    requiredFacts: [on its way]
  - name: late
    inputPayload: {order: A-2}
    requiredFacts: [sorry]
    forbiddenClaims: [refund]
