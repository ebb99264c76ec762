// Keyboard shortcuts for the random queue.
"use strict";
document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape") document.activeElement.blur();
  if ((event.ctrlKey || event.metaKey) && event.key === "Enter") {
    event.preventDefault();
    if (!event.repeat) document.getElementById("label").requestSubmit();
  }
});
