name: intents
modelName: qwen3:4b
promptText: >-
  List every intent of the bike-shop customer's message under "intents". Choose from
  book_repair, cancel_booking, ask_price, ask_hours and return_item. The list may be empty.
cases: cases.csv
columns: {id: name, text: input.message, labels: "reference.intents:list(;)", "*": ignore}
checks:
  - {type: set, path: intents, valueFrom: reference.intents}
