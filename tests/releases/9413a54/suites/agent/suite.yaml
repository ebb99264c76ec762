name: agent
promptText: Give the status of the order as JSON.
systemPrompt: Look an order up before you speak of it.
modelName: scripted
tools: tools.yaml
maxSteps: 3
outputSchema: {type: object, properties: {status: {type: string}}, required: [status]}
judge: {modelName: judge}
cases:
  - name: messages and an input
    messages:
      - {role: user, content: Where is my saddle?}
      - {role: assistant, content: What is your order number?}
    inputPayload: {order: A-1}
    toolResults: {find_order: {status: SHIPPED, depot: Köln}}
    expectedOutput: {status: SHIPPED}
    checks:
      - {type: toolCalls, value: [{name: find_order, arguments: {order: A-1}}]}
      - {type: toolCalls, value: [refund], negate: true, critical: true}
  - name: only messages, with an earlier call
    messages:
      - {role: user, content: What did my last order cost?}
      - role: assistant
        content: null
        tool_calls:
          - id: earlier
            type: function
            function: {name: find_order, arguments: '{"order": "last"}'}
      - {role: tool, tool_call_id: earlier, content: '{"total": 19.90}'}
      - {role: assistant, content: It cost 19.90.}
      - {role: user, content: And where is A-2?}
    toolResults:
      find_order:
        byArguments:
          - {arguments: {order: A-2}, result: Held at customs}
          - {result: Unknown order}
    expectedOutput: {status: DELAYED}
    checks:
      - {type: toolCalls, match: inOrder, value: [find_order]}
      - {type: judge, path: reply, show: [transcript], criterion: The answer apologises.}
  - name: the call is the answer
    inputPayload: {order: A-3}
    checks:
      - {type: toolCalls, match: anyOrder, value: [{name: find_order, arguments: {order: A-3}}]}
  - name: a call with no result
    inputPayload: {order: A-7}
    toolResults: {refund: done}
    expectedOutput: {status: SHIPPED}
