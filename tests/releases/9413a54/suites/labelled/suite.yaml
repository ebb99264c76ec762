name: labelled
extends: shared.yaml
systemPrompt: |
  You answer for a shop.

  List the parcels of the order.
promptText: "\nGive the status of the order.  \r\n\n\t- Say \"how many\" days it takes.\u2028Be kind.\n\nUse JSON."
runConfig: {topP: 1}
cases: cases.jsonl
checks:
  - {type: finalAnswer, as: number, path: days, valueFrom: reference.days, tolerance: 0.5}
  - {type: set, path: parcels, valueFrom: reference.parcels, metric: parcels}
  - type: judge
    path: reply
    show: [reference.status]
    criterion: The answer promises a refund.
    negate: true
    metric: careful
thresholds:
  - {metric: status, tag: urgent, min: 1}
  - {metric: cost, max: 1}
