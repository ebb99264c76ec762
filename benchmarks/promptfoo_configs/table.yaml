prompts: [file://files/two-prompts.txt]
providers: [openai:chat:echo]
defaultTest:
  assert: [{type: not-icontains, value: as an AI}]
tests: file://files/tests.csv
