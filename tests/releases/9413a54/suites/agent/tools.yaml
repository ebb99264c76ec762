- name: find_order
  description: Looks up an order by its number.
  parameters: {type: object, properties: {order: {type: string}}, required: [order]}
- name: refund
  description: Pays an order back.
  parameters: {type: object, properties: {order: {type: string}}}
