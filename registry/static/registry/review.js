// Keyboard shortcuts and form behaviour for a run's page.
"use strict";
{
  const form = document.getElementById("review");
  const { passed, score, confidence, failure_reasons, reviewer_notes, raw_output, blank, result_for } = form.elements;
  const fields = { s: score, c: confidence, r: failure_reasons, n: reviewer_notes, o: raw_output };
  const isTyping = (event) => event.target.matches?.("textarea, input:not([type=radio], [type=checkbox])");
  const needsScoring = () => raw_output.closest("details").open && !passed.value;

  function goTo(field) {
    field.closest("details")?.setAttribute("open", "");
    field.focus();
    if (field.type === "number") field.select();
    else field.selectionStart = field.value.length;
  }

  if (passed) {
    // The score and the reasons follow Pass or Fail, apart from what the reviewer wrote. That is
    // told from the server's suggestion, which stays the same through an error or a conflict.
    const lines = (text) => text.split(/\r?\n/).filter((line) => line.trim());
    const output = () => raw_output.value.trim() || blank.checked;
    const suggested = {
      passed: form.elements.suggested_passed.value, score: form.elements.suggested_score.value,
      reasons: lines(form.elements.suggested.value),
    };
    const opened = { output: output(), result_for: result_for.value };
    let lastOutput = opened.output;
    let typedScore = false;
    const ownReasons = () => lines(failure_reasons.value).filter((line) => !suggested.reasons.includes(line));
    const ownScore = () => (typedScore || score.value !== suggested.score) && score.value % 100 ? score.value : "";

    function followResult() {
      const same = output() === opened.output;
      const agrees = same && passed.value === suggested.passed;
      result_for.value = same ? opened.result_for : "";
      score.value = ownScore() || (agrees ? suggested.score : { pass: 100, fail: 0 }[passed.value]);
      failure_reasons.value = [...(agrees ? suggested.reasons : []), ...ownReasons()].join("\n");
    }
    function forgetResultIfOutputChanged() {
      if (output() === lastOutput) return;
      lastOutput = output();
      for (const choice of passed) choice.checked = false;
      score.value = ownScore();
    }
    // Unlike an input, a click also comes from the choice that is ticked already.
    for (const choice of passed) choice.addEventListener("click", followResult);
    score.addEventListener("input", () => { typedScore = true; });
    for (const field of [raw_output, blank]) field.addEventListener("input", forgetResultIfOutputChanged);

    // A whole output is pasted to be judged, so the keys go back to judging. The result takes the
    // focus only then, or the rest of an edit would be read as shortcuts.
    document.addEventListener("paste", (event) => {
      const text = event.clipboardData.getData("text/plain");
      if (!text.trim() || (isTyping(event) && event.target !== raw_output)) return;
      if (event.target !== raw_output) goTo(raw_output);
      const { value, selectionStart, selectionEnd } = raw_output;
      const isWhole = !(value.slice(0, selectionStart) + value.slice(selectionEnd)).trim();
      event.preventDefault();
      document.execCommand("insertText", false, text);  // Setting the value would end Ctrl+Z.
      if (isWhole) passed[0].focus({ preventScroll: true });
    });

    const read = () => ({
      texts: [raw_output, confidence, reviewer_notes].map((field) => field.value), blank: blank.checked,
      passed: passed.value, score: ownScore(), reasons: ownReasons(),
    });
    keepDraft(form, read, (draft, sameResult) => {
      [raw_output.value, confidence.value, reviewer_notes.value] = draft.texts;
      blank.checked = draft.blank;
      if (output()) raw_output.closest("details").open = true;
      forgetResultIfOutputChanged();
      if (draft.score) [score.value, typedScore] = [draft.score, true];
      failure_reasons.value = [...suggested.reasons, ...draft.reasons].join("\n");
      // A paste is scored again before it has a result, since the page shows the stored output.
      if (draft.passed && sameResult && !output()) {
        passed.value = draft.passed;
        followResult();
      }
    });
  }

  document.addEventListener("keydown", (event) => {
    const command = event.ctrlKey || event.metaKey;
    if (event.isComposing) return;
    if (command && event.key === "Enter" && passed) {
      event.preventDefault();
      // A held key must not go on to save runs that nobody has read.
      if (!event.repeat) form.requestSubmit(needsScoring() ? form.elements.try : form.elements.save);
    } else if (event.key === "Escape") {
      document.activeElement.blur();
    } else if (!command && !event.altKey && !isTyping(event)) {
      const field = fields[event.key.toLowerCase()];
      if (!field) return;
      event.preventDefault();
      goTo(field);
    }
  });
}
