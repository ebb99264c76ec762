// Keyboard shortcuts for the random queue.
"use strict";
{
  const form = document.getElementById("label");
  const { passed, reviewer_notes } = form.elements;
  keepDraft(form, () => [passed.value, reviewer_notes.value], (draft) => { [passed.value, reviewer_notes.value] = draft; });

  document.addEventListener("keydown", (event) => {
    const command = event.ctrlKey || event.metaKey;
    if (event.isComposing) return;
    if (event.key === "Escape") document.activeElement.blur();
    if (command && event.key === "Enter") {
      event.preventDefault();
      if (!event.repeat) form.requestSubmit();
    } else if (!command && !event.altKey && event.key.toLowerCase() === "n" && event.target !== reviewer_notes) {
      event.preventDefault();
      reviewer_notes.focus();
    }
  });
}
