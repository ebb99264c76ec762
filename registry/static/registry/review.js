// Keyboard shortcuts and form behaviour for a run's page.
"use strict";
{
  const form = document.getElementById("review");
  const { passed, score, confidence, failure_reasons, reviewer_notes, raw_output, blank } = form.elements;
  const fields = { s: score, c: confidence, r: failure_reasons, n: reviewer_notes };
  const needsPaste = () => raw_output?.closest("details").open && !passed.value;

  if (passed) {
    // The score and the reasons follow Pass or Fail, until the reviewer writes their own.
    const output = () => raw_output.value.trim() || blank.checked;
    const opened = {
      passed: passed.value, score: score.value, reasons: failure_reasons.value,
      output: output(), result_for: form.elements.result_for.value,
    };
    let lastOutput = opened.output;
    function forgetResultIfOutputChanged() {
      if (output() === lastOutput) return;
      lastOutput = output();
      for (const choice of passed) choice.checked = false;
      score.value = "";
      written.delete(score);
    }
    const written = new Set(form.querySelector("[role=alert]") ? [score, failure_reasons] : []);
    if (failure_reasons.value !== form.elements.suggested.value) written.add(failure_reasons);
    let unsaved = "unsaved" in form.dataset;
    form.addEventListener("input", ({ target }) => {
      unsaved = true;
      written.add(target);
      if (target === raw_output || target === blank) forgetResultIfOutputChanged();
      if (target.name !== "passed") return;
      form.elements.result_for.value = output() === opened.output ? opened.result_for : "";
      const asOpened = passed.value === opened.passed && output() === opened.output;
      if (!written.has(score)) score.value = asOpened ? opened.score : { pass: 100, fail: 0 }[passed.value];
      if (!written.has(failure_reasons)) failure_reasons.value = asOpened ? opened.reasons : "";
    });
    form.addEventListener("submit", () => { unsaved = false; });
    window.addEventListener("beforeunload", (event) => {
      if (unsaved) event.preventDefault();
    });
    if (needsPaste()) raw_output.focus({ preventScroll: true });
  }

  document.addEventListener("keydown", (event) => {
    const command = event.ctrlKey || event.metaKey;
    if (event.isComposing) return;
    if (command && event.key === "Enter" && passed) {
      event.preventDefault();
      // A held key must not go on to save runs that nobody has read.
      if (!event.repeat) form.requestSubmit(needsPaste() ? form.elements.try : form.elements.save);
    } else if (event.key === "Escape") {
      document.activeElement.blur();
    } else if (!command && !event.altKey && !event.target.matches("textarea, input:not([type=radio], [type=checkbox])")) {
      const field = fields[event.key.toLowerCase()];
      if (!field) return;
      event.preventDefault();
      field.focus();
      if (field.type === "number") field.select();
    }
  });
}
