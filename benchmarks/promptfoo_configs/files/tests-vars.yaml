- description: a var from a file
  vars: {say: file://files/policy.txt}
  assert: [{type: starts-with, value: Returns are free. 1}]
- description: a var in a var
  vars: {say: "Hello {{who}}\n", who: Ann}
  assert: [{type: equals, value: "Hello {{who}} 1,2.5"}]
- description: the default fails
  vars: {say: TODO}
