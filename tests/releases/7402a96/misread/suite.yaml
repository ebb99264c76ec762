name: misread
promptText: Answer the customer.
outputFormat: TEXT
provider: MANUAL
modelName: recorded
cases:
  - name: bold
    inputPayload: {question: "Can I have my money back?"}
    requiredFacts: [return]
    forbiddenClaims: [full refund]
  - name: window
    inputPayload: {question: "How long do I have?"}
    requiredFacts: [30 days]
    forbiddenClaims: [card]
