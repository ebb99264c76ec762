# Every case here gets the opposite result, for a cause that the conversion names.
prompts: ["Repeat <<{{say}}>> now"]
providers: [openai:chat:echo]
tests:
  - {description: trimmed, vars: {say: " yes"}, assert: [{type: equals, value: "yes"}]}
  - description: reasoning
    vars: {say: <think>secret</think>Hello}
    assert: [{type: not-contains, value: secret}]
  - {description: escapes, vars: {say: '"caf\u00e9"'}, assert: [{type: contains, value: café}]}
  - {description: look-alike, vars: {say: can’t}, assert: [{type: not-contains, value: "can't"}]}
  - {description: blank, vars: {say: " "}, assert: [{type: not-contains, value: secret}]}
  - {description: not JSON, vars: {say: prose}, assert: [{type: not-equals, value: {a: 1}}]}
  - {description: mends, vars: {say: "{a: 1"}, assert: [{type: contains-json}]}
  - description: fenced
    vars: {say: 'Here: {"a": 1}'}
    assert: [{type: contains-json, value: {required: [a]}}]
  - description: email
    vars: {say: '"a b@c"'}
    assert: [{type: is-json, value: {type: string, format: email}}]
  - {description: no check, vars: {say: anything}}
  - {description: a zero in front, vars: {say: James 7}, assert: [{type: contains, value: 007}]}
