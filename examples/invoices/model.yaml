name: invoices-by-model
extends: checks.yaml
modelName: qwen2.5vl:3b
temperature: 0
promptText: >-
  Read the invoice. Give its date, its total, and its items, each with a name, a quantity and a
  price. Copy the date and the names as they are printed. The other values are numbers.
outputSchema:
  type: object
  required: [date, total, items]
  properties:
    date: {type: string}
    total: {type: number}
    items:
      type: array
      items:
        type: object
        required: [name, quantity, price]
        properties: {name: {type: string}, quantity: {type: integer}, price: {type: number}}
