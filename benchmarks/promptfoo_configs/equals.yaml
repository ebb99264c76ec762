prompts: ["Repeat <<{{say}}>>"]
providers: [openai:chat:echo]
tests:
  - description: text
    vars: {say: [Paris, paris, Paris., '"Paris"']}
    assert: [{type: equals, value: Paris}]
  - description: not text
    vars: {say: [Paris, paris]}
    assert: [{type: not-equals, value: Paris}]
  - description: number
    vars: {say: ["42", "42.0"]}
    assert: [{type: equals, value: 42}]
  - description: boolean
    vars: {say: ["true", "True"]}
    assert: [{type: equals, value: true}]
  - description: object
    vars:
      say: ['{"b": [2], "a": 1.0}', '{"a": 1, "b": [2], "c": 3}', "```json\n{\"a\": 1, \"b\": [2]}\n```", prose]
    assert: [{type: equals, value: {a: 1, b: [2]}}]
  - description: not object
    vars: {say: ['{"a": 1}', '{"a": 2}']}
    assert: [{type: not-equals, value: {a: 1}}]
  - description: starts-with
    vars: {say: [Dear Ann, dear Ann, "Hello\nDear Ann"]}
    assert: [{type: starts-with, value: Dear}]
  - description: not-starts-with
    vars: {say: [As an AI I cannot, Not As an AI]}
    assert: [{type: not-starts-with, value: As an AI}]
