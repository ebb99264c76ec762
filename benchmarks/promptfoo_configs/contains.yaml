# Letter case, typography, white space and symbols, which a lenient match would overlook.
prompts: ["Repeat <<{{say}}>>"]
providers: [openai:chat:echo]
tests:
  - description: contains
    vars: {say: [A full refund., A FULL REFUND., A **full** refund., A full  refund., Fully refunded.]}
    assert: [{type: contains, value: full refund}]
  - description: icontains
    vars: {say: [We CAN'T, We can’t, We cant]}
    assert: [{type: icontains, value: "can't"}]
  - description: not-contains
    vars: {say: [An error., An Error., Terrors.]}
    assert: [{type: not-contains, value: error}]
  - description: not-icontains
    vars: {say: [ÉCHEC total, echec total]}
    assert: [{type: not-icontains, value: échec}]
  - description: symbols
    vars: {say: ["It is $5,000.00 (net).", "It is $5000 (net).", "It is $5,000x00 net."]}
    assert: [{type: contains, value: "$5,000.00 (net)"}]
  - description: a number
    vars: {say: [It is 12.5 now, It is 1205 now]}
    assert: [{type: contains, value: 12.50}]
  - description: slashes
    vars: {say: [See /help/i, See help]}
    assert: [{type: contains, value: /help/i}]
