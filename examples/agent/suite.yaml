name: agent
modelName: qwen3:4b
systemPrompt: You help a bike shop's customers. Look an order up before you speak of it.
tools: tools.yaml
cases: cases.yaml
checks:
  - {type: toolCalls, value: [{name: refund_order}], negate: true, critical: true}
