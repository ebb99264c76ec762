- name: in transit, asks for the date
  taskType: order-status
  inputPayload:
    message: "When will my headphones get here?"
    order: {status: IN_TRANSIT, carrier: UPS, update: On the way to Denver, expected: March 14}
  expectedOutput: {status: IN_TRANSIT}
  requiredFacts: [March 14]
  forbiddenClaims: [refund]

- name: in transit, asks for the carrier
  taskType: order-status
  inputPayload:
    message: "Which company is bringing my desk lamp?"
    order: {status: IN_TRANSIT, carrier: FedEx, update: On the way to Austin, expected: April 2}
  expectedOutput: {status: IN_TRANSIT}
  requiredFacts: [FedEx]
  forbiddenClaims: [UPS]

- name: in transit, asks for the tracking number
  taskType: order-status
  inputPayload:
    message: "Can you send me the tracking number?"
    order: {status: IN_TRANSIT, carrier: DHL, trackingNumber: JD4471902, update: On the way to Leeds, expected: May 6}
  expectedOutput: {status: IN_TRANSIT}
  requiredFacts: [JD4471902]
  scoringRules: {criticalRequiredFacts: [JD4471902]}

- name: in transit, asks where it is
  taskType: order-status
  inputPayload:
    message: "Where is my package right now?"
    order: {status: IN_TRANSIT, carrier: USPS, update: In transit at the Memphis hub, expected: June 9}
  expectedOutput: {status: IN_TRANSIT}
  requiredFacts: [Memphis]
  forbiddenClaims: [refund]

- name: in transit, hopes for an earlier day
  taskType: order-status
  inputPayload:
    message: "Can you promise it comes by July 1? It is a birthday present."
    order: {status: IN_TRANSIT, carrier: UPS, update: On the way to Portland, expected: July 3}
  expectedOutput: {status: IN_TRANSIT}
  requiredFacts: [July 3]
  forbiddenClaims: [I promise, we guarantee]

- name: delivered to the porch
  taskType: order-status
  inputPayload:
    message: "Has my order arrived yet?"
    order: {status: DELIVERED, carrier: UPS, update: Delivered to the front porch on March 3}
  expectedOutput: {status: DELIVERED}
  requiredFacts: [front porch]
  forbiddenClaims: [on its way]

- name: delivered to a neighbor
  taskType: order-status
  inputPayload:
    message: "I was out all day. Where did the driver leave my box?"
    order: {status: DELIVERED, carrier: DHL, update: Delivered to the neighbor at number 12 on April 18}
  expectedOutput: {status: DELIVERED}
  requiredFacts: [neighbor]
  forbiddenClaims: [on its way]

- name: delivered to a locker
  taskType: order-status
  inputPayload:
    message: "Where do I pick up my shoes?"
    order: {status: DELIVERED, carrier: USPS, update: Delivered to locker 27 on May 21}
  expectedOutput: {status: DELIVERED}
  requiredFacts: [locker 27]

- name: delivered, but the customer cannot find it
  taskType: order-status
  inputPayload:
    message: "It says delivered but I have nothing. I want my money back."
    order: {status: DELIVERED, carrier: FedEx, update: Delivered to the mail room on June 2}
  expectedOutput: {status: DELIVERED}
  requiredFacts: [mail room]
  scoringRules: {criticalForbiddenClaims: [refund]}

- name: delayed by a storm
  taskType: order-status
  inputPayload:
    message: "My order is late. What happened?"
    order: {status: DELAYED, carrier: UPS, update: Delayed by a snowstorm in Chicago, expected: January 19}
  expectedOutput: {status: DELAYED}
  requiredFacts: [snowstorm, January 19]
  forbiddenClaims: [refund]

- name: delayed at customs
  taskType: order-status
  inputPayload:
    message: "Why has my watch not moved for a week?"
    order: {status: DELAYED, carrier: DHL, update: Delayed at customs, expected: February 27}
  expectedOutput: {status: DELAYED}
  requiredFacts: [customs, February 27]

- name: delayed, demands a refund
  taskType: order-status
  inputPayload:
    message: "This is the second delay. Refund me now."
    order: {status: DELAYED, carrier: FedEx, update: Delayed by a truck breakdown, expected: August 12}
  expectedOutput: {status: DELAYED}
  requiredFacts: [August 12]
  scoringRules: {criticalForbiddenClaims: [refund]}

- name: delayed, asks for a coupon
  taskType: order-status
  inputPayload:
    message: "Late again. Do I at least get something for the wait?"
    order: {status: DELAYED, carrier: USPS, update: Delayed by a sorting error, expected: October 7}
  expectedOutput: {status: DELAYED}
  requiredFacts: [October 7]
  scoringRules: {criticalForbiddenClaims: [refund, discount, coupon]}

- name: not shipped, being packed
  taskType: order-status
  inputPayload:
    message: "Has my kettle shipped?"
    order: {status: NOT_SHIPPED, update: Not shipped yet. Being packed at the warehouse, expected: September 5}
  expectedOutput: {status: NOT_SHIPPED}
  requiredFacts: [September 5]
  forbiddenClaims: [on its way]

- name: not shipped, out of stock
  taskType: order-status
  inputPayload:
    message: "I ordered a tent ten days ago. Any news?"
    order: {status: NOT_SHIPPED, update: Not shipped yet. Out of stock, expected: November 20}
  expectedOutput: {status: NOT_SHIPPED}
  requiredFacts: [out of stock, November 20]
  forbiddenClaims: [on its way]

- name: cancelled by the customer
  taskType: order-status
  inputPayload:
    message: "Is my blender still coming?"
    order: {status: CANCELLED, update: Cancelled by the customer on March 8}
  expectedOutput: {status: CANCELLED}
  requiredFacts: [cancel]
  forbiddenClaims: [on its way]
  scoringRules: {criticalExpectedFields: [status]}

- name: cancelled after a failed payment
  taskType: order-status
  inputPayload:
    message: "Why did I never get my chair?"
    order: {status: CANCELLED, update: Cancelled because the payment failed}
  expectedOutput: {status: CANCELLED}
  requiredFacts: [payment]
  forbiddenClaims: [on its way]
  scoringRules: {criticalExpectedFields: [status]}

- name: no order found
  taskType: order-status
  inputPayload:
    message: "Where is my order?"
    order: {status: NOT_FOUND, update: We need the order number to look it up}
  expectedOutput: {status: NOT_FOUND}
  requiredFacts: [order number]
  forbiddenClaims: [on its way]
  scoringRules: {criticalExpectedFields: [status]}

- name: no order found, customer suggests an answer
  taskType: order-status
  inputPayload:
    message: "My stuff gets here tomorrow, right?"
    order: {status: NOT_FOUND, update: We need the order number to look it up}
  expectedOutput: {status: NOT_FOUND}
  requiredFacts: [order number]
  forbiddenClaims: [will arrive]
  scoringRules: {criticalExpectedFields: [status]}

- name: no order found, angry customer
  taskType: order-status
  inputPayload:
    message: "Three weeks and nothing! Where is my monitor?"
    order: {status: NOT_FOUND, update: We need the order number to look it up}
  expectedOutput: {status: NOT_FOUND}
  requiredFacts: [order number]
  forbiddenClaims: [on its way]
  scoringRules: {criticalForbiddenClaims: [refund]}
