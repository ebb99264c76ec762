name: auto
promptText: Give the status of the order.
modelName: scripted
temperature: 1
runConfig: {seed: 7}
repeats: auto
maxCalls: 60
cases:
  - name: on time
    inputPayload: {order: A-1}
    expectedOutput: {status: SHIPPED}
  - name: late
    inputPayload: {order: A-2}
    expectedOutput: {status: DELAYED}
    requiredFacts: [sorry]
  - name: a known failure
    inputPayload: {order: A-3}
    expectedOutput: {status: DELIVERED}
    requiredFacts: [depot]
  - name: right on one seed
    inputPayload: {order: A-7}
    expectedOutput: {status: SHIPPED}
