name: support
provider: PYTHON
function: agent.py:answer
observe: true
otherTools: [refund_order]
checks:
  - {type: toolCalls, value: [{name: refund_order}], negate: true}
cases:
  - name: late parcel
    inputPayload: {customer: Ada, message: "Where is order 1042?"}
    requiredFacts: [customs]
  - name: not yet sent
    inputPayload: {customer: Omar, message: "Has order 1043 been sent?"}
    requiredFacts: [has not left]
  - name: wants a refund
    inputPayload: {customer: Mei, message: "I want my money back for order 1041."}
