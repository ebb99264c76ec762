prompts: ["Repeat <<{{say}}>>"]
providers: [openai:chat:echo]
defaultTest:
  vars:
    say: ["red and\ngreen", RED and GREEN, only red, only GREEN, blue]
tests:
  - {description: any, assert: [{type: contains-any, value: [red, green]}]}
  - {description: all, assert: [{type: contains-all, value: [red, green]}]}
  - {description: i any, assert: [{type: icontains-any, value: [red, green]}]}
  - {description: i all, assert: [{type: icontains-all, value: "red, green"}]}
  - {description: not any, assert: [{type: not-contains-any, value: [red, green]}]}
  - {description: not all, assert: [{type: not-contains-all, value: [green, red]}]}
  - {description: not i any, assert: [{type: not-icontains-any, value: [red, green]}]}
  - {description: not i all, assert: [{type: not-icontains-all, value: [red, green]}]}
