# The checks of a wrong answer are negated, so a case passes when the judge is right about it.
- {name: returns right, input.question: "How long do I have to return a bike?", reference.answer: "30 days", tags: [right],
   checks: &right [
     &correct {type: judge, path: answer, show: [reference.answer], metric: correct,
       criterion: "The answer gives the same facts as the reference, and contradicts none of them."},
     &grounded {type: judge, path: answer, show: ["passages[*].text"], metric: grounded,
       criterion: "Everything that the answer claims is stated in the passages, or follows from them."}]}
- {name: returns wrong, input.question: "How long do I have to return a bike?", reference.answer: "30 days", tags: [wrong],
   checks: &wrong [{<<: *correct, negate: true}, {<<: *grounded, negate: true}]}
- {name: sunday right, input.question: "Are you open on Sunday?", reference.answer: "No", tags: [right], checks: *right}
- {name: sunday wrong, input.question: "Are you open on Sunday?", reference.answer: "No", tags: [wrong], checks: *wrong}
- {name: frame right, input.question: "How long is the frame's warranty?", reference.answer: "Five years", tags: [right], checks: *right}
- {name: frame wrong, input.question: "How long is the frame's warranty?", reference.answer: "Five years", tags: [wrong], checks: *wrong}
- {name: delivery right, input.question: "What does delivery cost?", reference.answer: "It is free", tags: [right], checks: *right}
- {name: delivery wrong, input.question: "What does delivery cost?", reference.answer: "It is free", tags: [wrong], checks: *wrong}
- {name: battery right, input.question: "May I charge a swollen battery?", reference.answer: "No, never", tags: [right], checks: *right}
- {name: battery wrong, input.question: "May I charge a swollen battery?", reference.answer: "No, never", tags: [wrong], checks: *wrong}
- {name: depot right, input.question: "Where is the repair depot?", reference.answer: "Leeds", tags: [right], checks: *right}
- {name: depot wrong, input.question: "Where is the repair depot?", reference.answer: "Leeds", tags: [wrong], checks: *wrong}
