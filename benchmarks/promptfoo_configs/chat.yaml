prompts:
  - file://files/chat.json
  - {id: file://files/chat.yaml, label: few-shot}
  - '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Repeat <<fixed>>"}]'
providers: [openai:chat:echo]
defaultTest:
  vars: {shop: {name: Acme}}
tests:
  - description: quotes survive
    vars: {say: "She said \"no\".\nC:\\new"}
    assert: [{type: contains, value: '"no"'}]
  - description: the shop
    vars: {say: hello, shop: {name: Zed}}
    assert: [{type: not-contains, value: "{{shop.name}}"}]
