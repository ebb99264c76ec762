cases: cases.jsonl
checks:
  - {type: date, path: date, valueFrom: reference.date, order: DMY}
  - {type: number, path: total, valueFrom: reference.total, tolerance: 0.005}
  - type: records
    path: items
    valueFrom: reference.items
    key: name
    fields:
      price: {type: number, tolerance: 0.005}
    metric: items
