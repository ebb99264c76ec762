name: repeats
promptText: Give the status of the order.
provider: OPENAI_COMPATIBLE
endpoint: gateway
modelName: scripted
temperature: 2
runConfig: {seed: 7}
repeats: 3
concurrency: 2
judge: {provider: OPENAI_COMPATIBLE, endpoint: gateway, modelName: judge}
cases:
  - name: on time
    inputPayload: {order: A-1}
    expectedOutput: {status: SHIPPED}
  - name: late
    inputPayload: {order: A-2}
    expectedOutput: {status: DELAYED}
    checks:
      - {type: judge, path: reply, criterion: The answer apologises.}
  - name: right on one seed
    inputPayload: {order: A-7}
    expectedOutput: {status: SHIPPED}
