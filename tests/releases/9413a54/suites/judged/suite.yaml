name: judged
promptMode: TEMPLATE
outputFormat: TEXT
systemPrompt: You answer for {{shop.name}}, in prose.
promptText: "A customer asks about {{order}}: {{ message }} {{shop}}"
provider: ANTHROPIC
modelName: scripted
judge: {modelName: judge, temperature: 0, runConfig: {seed: 3, timeoutSeconds: 20}}
cases:
  - name: late
    inputPayload: {order: A-2, message: It has been a week., shop: {name: Café Nord, open: true}}
    checks:
      - {type: judge, criterion: The answer apologises., critical: true}
      - {type: judge, criterion: The answer promises a refund., negate: true, weight: 2}
  - name: a known failure
    inputPayload: {order: A-3, message: Has it come?, shop: {name: Café Nord}}
    requiredFacts: [depot]
    checks:
      - {type: judge, criterion: The answer apologises.}
  - name: needs no judge
    inputPayload: {order: A-1, message: 注文はどこですか, shop: {name: Café Nord}}
    requiredFacts: [on its way]
