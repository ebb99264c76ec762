- name: gives the number when asked
  messages:
    - {role: user, content: Where is my saddle?}
    - {role: assistant, content: What is your order number?}
    - {role: user, content: It is 1042.}
  toolResults:
    find_order: {status: shipped, tracking: ZX9}
    track_parcel:
      byArguments:
        - {arguments: {code: ZX9}, result: At the depot in Leeds}
        - {result: Unknown code}
  requiredFacts: [Leeds]
  checks:
    - type: toolCalls
      value:
        - {name: find_order, arguments: {number: 1042}}
        - {name: track_parcel, arguments: {code: ZX9}}

- name: the first call is the answer
  messages:
    - {role: user, content: Has order 77 left yet?}
  checks:
    - {type: toolCalls, value: [{name: find_order, arguments: {number: 77}}]}

- name: small talk needs no tool
  messages:
    - {role: user, content: "Thanks, that was all."}
  checks:
    - {type: toolCalls, value: []}
