# defaultTest, vars of every kind, weights, sets and tests in other files.
prompts: [file://files/letter.md]
providers: [openai:chat:echo]
evaluateOptions: {maxConcurrency: 2}
assertionTemplates:
  polite: {type: icontains, value: please, metric: tone}
defaultTest:
  vars: {count: 1.0, sizes: [1, 2.5]}
  options: {prefix: "For {{count}}: "}
  assert: [{type: not-contains, value: TODO, weight: 2}]
tests:
  - file://files/tests-*.yaml
  - file://files/tests.jsonl
  - description: a reference
    vars: {say: [Please wait, Wait]}
    assert: [{$ref: "#/assertionTemplates/polite"}]
  - description: no defaults
    vars: {say: TODO}
    options: {disableDefaultAsserts: true, prefix: "Now: "}
    assert: [{type: contains, value: "1,2.5"}]
  - description: a list as one value
    vars: {say: [a, b]}
    options: {disableVarExpansion: true}
    assert: [{type: starts-with, value: "a,b"}]
  - description: a threshold that needs all
    vars: {say: [a b, a]}
    threshold: 0.9
    assert: [{type: contains, value: a}, {type: contains, value: b}]
  - description: a set
    vars: {say: [a b, b]}
    assert: [{type: assert-set, assert: [{type: contains, value: a}, {type: contains, value: b}]}]
