name: format-1
promptText: Give the status of the order.
modelName: scripted
temperature: 0
runConfig: {numPredict: 64, seed: 7}
cases:
  - name: every kind of check
    inputPayload: {message: "Où est ma commande?", order: {id: 1042, total: 19.90}}
    expectedOutput: {status: OK, days: 2}
    requiredFacts: [on its way]
    forbiddenClaims: [delivered]
    scoringRules: {criticalForbiddenClaims: [refund], matchMode: WORD, strictJson: true}
  - name: a known failure
    inputPayload: {message: Has it come?}
    expectedOutput: {status: DELIVERED}
    requiredFacts: [way]
