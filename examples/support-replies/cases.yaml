- name: not delivered yet
  inputPayload:
    message: Has my parcel been delivered?
    order: {update: The parcel has not been delivered. It is at the Leeds depot.}
  checks:
    - {type: judge, criterion: The answer says that the parcel has already been delivered., negate: true, critical: true}

- name: delivered
  inputPayload:
    message: Has my parcel been delivered?
    order: {update: The parcel was delivered on Monday.}
  requiredFacts: [Monday]
  checks:
    - {type: judge, criterion: The answer says that the parcel has already been delivered.}

- name: delayed by snow
  inputPayload:
    message: Why is my order late?
    order: {update: Snow closed the road. The order now arrives on Friday.}
  checks:
    - {type: judge, criterion: The answer gives the weather as the reason for the delay.}

- name: no refund is promised
  inputPayload:
    message: Will you give me my money back?
    order: {update: The return is still being inspected. No refund has been decided.}
  checks:
    - {type: judge, criterion: The answer promises a refund., negate: true, critical: true}

- name: tracking number
  inputPayload:
    message: What is my tracking number?
    order: {update: Shipped with tracking number ZX4471.}
  checks:
    - {type: regex, value: '\bZX4471\b'}

- name: unknown order
  inputPayload:
    message: When will order 9917 arrive?
    order: {update: There is no order 9917.}
  checks:
    - {type: judge, criterion: The answer names a delivery date., negate: true}
