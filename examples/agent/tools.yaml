- name: find_order
  description: Looks up an order's status by its number.
  parameters: {type: object, properties: {number: {type: integer}}, required: [number]}
- name: track_parcel
  description: Says where a parcel is, by its tracking code.
  parameters: {type: object, properties: {code: {type: string}}, required: [code]}
- name: refund_order
  description: Refunds an order. Only for one that was lost.
  parameters: {type: object, properties: {number: {type: integer}}, required: [number]}
