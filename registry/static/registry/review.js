// Keyboard shortcuts and form behaviour for a run's page.
"use strict";
{
  const form = document.getElementById("review");
  const { passed, score, confidence, failure_reasons, reviewer_notes, raw_output } = form.elements;
  const fields = { s: score, c: confidence, r: failure_reasons, n: reviewer_notes };
  const needsPaste = () => raw_output?.closest("details").open && !passed.value;

  if (passed) {
    // The score and the reasons follow Pass or Fail, until the reviewer writes their own.
    const opened = { passed: passed.value, score: score.value, reasons: failure_reasons.value };
    const written = new Set(form.querySelector("[role=alert]") ? [score, failure_reasons] : []);
    if (failure_reasons.value !== form.elements.suggested.value) written.add(failure_reasons);
    let unsaved = "unsaved" in form.dataset;
    form.addEventListener("input", ({ target }) => {
      unsaved = true;
      written.add(target);
      if (target.name !== "passed") return;
      const asOpened = passed.value === opened.passed;
      if (!written.has(score)) score.value = asOpened ? opened.score : { pass: 100, fail: 0 }[passed.value];
      if (!written.has(failure_reasons)) failure_reasons.value = asOpened ? opened.reasons : "";
    });
    form.addEventListener("submit", () => { unsaved = false; });
    window.addEventListener("beforeunload", (event) => {
      if (unsaved) event.preventDefault();
    });
    if (needsPaste()) raw_output.focus();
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
    } else if (!command && !event.altKey && !event.target.matches("textarea, input:not([type=radio])")) {
      const key = event.key.toLowerCase();
      const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
      if (!control && !fields[key]) return;
      event.preventDefault();
      if (control) return control.click();
      fields[key].focus();
      if (fields[key].type === "number") fields[key].select();
    }
  });
}
