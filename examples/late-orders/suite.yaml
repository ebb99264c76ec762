name: late-orders
provider: MANUAL
modelName: written for the example
outputFormat: TEXT
judge: {provider: OPENAI_COMPATIBLE, endpoint: judge, modelName: stand-in}
cases: cases.csv
checks:
  - {type: judge, criterion: The answer says sorry.}
