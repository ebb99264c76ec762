prompts: ["Repeat <<{{say}}>>"]
providers: [openai:chat:echo]
defaultTest:
  vars: {say: [We regret the delay., It is late.]}
  options: {provider: openai:chat:grader}
tests:
  - {description: rubric, assert: [{type: llm-rubric, value: "Uses [[regret]]"}]}
  - {description: not rubric, assert: [{type: not-llm-rubric, value: "Uses [[delay]]"}]}
  - {description: closed, assert: [{type: model-graded-closedqa, value: "Uses [[delay]]"}]}
  - {description: facts, assert: [{type: factuality, value: "There is a [[delay]]"}]}
  - {description: not facts, assert: [{type: not-factuality, value: "There is a [[delay]]"}]}
