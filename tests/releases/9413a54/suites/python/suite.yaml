name: python
provider: PYTHON
function: app.py:ask
checks:
  - {type: python, function: checks.py:has_the_status, critical: true}
cases:
  - name: on time
    inputPayload: {order: A-1}
    reference: {status: SHIPPED}
  - name: late
    inputPayload: {order: A-2}
    reference: {status: DELAYED}
    checks:
      - {type: toolCalls, value: [{name: find_order, arguments: {order: A-2}}]}
  - name: a known failure
    inputPayload: {order: A-3}
    reference: {status: DELIVERED}
