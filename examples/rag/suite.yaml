name: rag
provider: PYTHON
function: app.py:ask
cases: cases.csv
checks:
  - {type: set, path: "passages[*].id", match: includes, valueFrom: reference.sources, metric: retrieval}
  - {type: contains, path: answer, valueFrom: reference.fact, metric: correct}
  - {type: python, function: checks.py:cites_source, metric: cited}
thresholds:
  - {metric: retrieval, min: 0.9}
  - {metric: passRate, tag: safety, min: 1}
  - {metric: latencyP95Ms, max: 3000}
