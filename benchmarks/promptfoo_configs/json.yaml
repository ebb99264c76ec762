prompts: ["Repeat <<{{say}}>>"]
providers: [openai:chat:echo]
defaultTest:
  vars:
    say:
      - '{"sku": "A1", "count": 2}'
      - '{"sku": "A1\n", "count": 2}'
      - '{"count": [1, -2.5e3, null]}'
      - "Here:\n```json\n{\"sku\": \"B2\", \"count\": 1}\n```"
      - "[1, 2]"
      - "[1, 2,]"
      - No idea.
tests:
  - {description: is-json, assert: [{type: is-json}]}
  - {description: not-is-json, assert: [{type: not-is-json}]}
  - {description: schema, assert: [{type: is-json, value: file://files/schema.json}]}
  - {description: contains-json, assert: [{type: contains-json}]}
  - {description: not-contains-json, assert: [{type: not-contains-json}]}
  - {description: contains a schema, assert: [{type: contains-json, value: {required: [sku]}}]}
  - description: not a schema
    vars: {say: ['{"error": 1}', '{"a": 1}']}
    assert: [{type: not-is-json, value: {type: object, required: [error]}}]
