# Where JavaScript's regular expressions and Python's part ways.
prompts: ["Repeat <<{{say}}>>"]
providers: [openai:chat:echo]
tests:
  - description: digits
    vars: {say: [ORD-123, ORD-١٢٣, ORD-1234, ord-123]}
    assert: [{type: regex, value: '^ORD-\d{3}$'}]
  - description: word characters
    vars: {say: [cafe au lait, café au lait]}
    assert: [{type: regex, value: '^[\w\s]+$'}]
  - description: boundaries
    vars: {say: [a café, a cafe]}
    assert: [{type: regex, value: '\bcaf\b'}]
  - description: dot
    vars: {say: [a b, "a\nb", "a\rb"]}
    assert: [{type: regex, value: a.b}]
  - description: anything
    vars: {say: ["a\nb", ab]}
    assert: [{type: regex, value: 'a[^]b'}]
  - description: braces and groups
    vars: {say: ["xx{,2}", xx]}
    assert: [{type: regex, value: '(?<twice>x)\1{,2}'}]
  - description: not-regex
    vars: {say: [Card 4111111111111111., Card 4111.]}
    assert: [{type: not-regex, value: '\b\d{16}\b'}]
  - description: exact count
    vars: {say: ["one  two\nthree", one two, one two three four]}
    assert: [{type: word-count, value: 3}]
  - description: count between
    vars: {say: [one, one two, one two three four]}
    assert: [{type: word-count, value: {min: 2, max: 3}}]
  - description: not at most
    vars: {say: [one two, one two three]}
    assert: [{type: not-word-count, value: {max: 2}}]
