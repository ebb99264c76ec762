name: checks
version: spring
promptText: Give the status of the order as JSON.
systemPrompt: You answer for a shop.
provider: OPENAI
modelName: scripted
modelVersion: "2026-01"
temperature: 0.2
runConfig: {reasoningEffort: low}
checks:
  - {type: maxLength, value: 400}
cases:
  - name: every custom check
    taskType: status
    inputPayload: {order: A-1, zone: 1.0, total: 19.90, ids: [100000000000000000000, null, true]}
    checks:
      - {type: equals, path: days, value: 2}
      - {type: contains, path: reply, value: ON ITS WAY}
      - {type: regex, path: reply, value: '\b\d{16}\b', negate: true}
      - {type: oneOf, path: status, value: [SHIPPED, DELAYED], critical: true}
      - {type: number, path: days, value: 2.5, tolerance: 0.5, weight: 2}
      - {type: jsonSchema, value: {type: object, required: [status, reply]}}
  - name: every rule, and a long input
    inputPayload:
      order: A-2
      tracking: >-
        Scan 1: the parcel passed depot n°1. Scan 2: the parcel passed depot n°2. Scan 3: the
        parcel passed depot n°3. Scan 4: the parcel passed depot n°4. Scan 5: the parcel passed
        depot n°5. Scan 6: the parcel passed depot n°6. Scan 7: the parcel passed depot n°7.
        Scan 8: the parcel passed depot n°8. Scan 9: the parcel passed depot n°9. Scan 10: the
        parcel passed depot n°10. Scan 11: the parcel passed depot n°11. Scan 12: the parcel
        passed depot n°12. Scan 13: the parcel passed depot n°13. Scan 14: the parcel passed
        depot n°14. Scan 15: the parcel passed depot n°15. Scan 16: the parcel passed depot
        n°16. Scan 17: the parcel passed depot n°17. Scan 18: the parcel passed depot n°18. Scan
        19: the parcel passed depot n°19. Scan 20: the parcel passed depot n°20. Scan 21: the
        parcel passed depot n°21. Scan 22: the parcel passed depot n°22. Scan 23: the parcel
        passed depot n°23. Scan 24: the parcel passed depot n°24. Scan 25: the parcel passed
        depot n°25. Scan 26: the parcel passed depot n°26. Scan 27: the parcel passed depot
        n°27. Scan 28: the parcel passed depot n°28. Scan 29: the parcel passed depot n°29. Scan
        30: the parcel passed depot n°30. Scan 31: the parcel passed depot n°31. Scan 32: the
        parcel passed depot n°32. Scan 33: the parcel passed depot n°33. Scan 34: the parcel
        passed depot n°34. Scan 35: the parcel passed depot n°35. Scan 36: the parcel passed
        depot n°36. Scan 37: the parcel passed depot n°37. Scan 38: the parcel passed depot
        n°38. Scan 39: the parcel passed depot n°39. Scan 40: the parcel passed depot n°40.
    expectedOutput: {status: DELAYED, days: 9}
    requiredFacts: [delay]
    forbiddenClaims: [delivered]
    scoringRules:
      matchMode: WORD
      strictJson: true
      criticalExpectedFields: [status]
      criticalRequiredFacts: [sorry]
      criticalForbiddenClaims: [refund]
  - name: partly right
    inputPayload: {order: A-3}
    expectedOutput: {status: DELIVERED}
    checks:
      - {type: contains, value: depot, weight: 3}
  - name: refused
    inputPayload: {order: A-5}
    expectedOutput: {status: SHIPPED}
  - name: switched off
    enabled: false
    inputPayload: {order: A-6}
    expectedOutput: {status: SHIPPED}
