// keepDraft, with which a form's unsaved text outlasts a visit to another page of the same tab.
"use strict";

// `read` gives the draft, and `write` puts one back. data-draft names the answer that it is about.
// data-version changes once a result is saved, so that a draft that was sent is known to be done.
function keepDraft(form, read, write) {
  const { draft: key, version } = form.dataset;
  let unsaved = "unsaved" in form.dataset;
  let sent = false;
  let byShortcut = false;

  const kept = JSON.parse(sessionStorage.getItem(key));
  sessionStorage.removeItem(key);
  const restored = kept && !unsaved && !(kept.sent && kept.version !== version);
  if (restored) {
    write(kept.draft, kept.version === version);
    form.querySelector("[data-restored]").hidden = false;
  }

  form.addEventListener("input", () => { unsaved = true; sent = false; });
  form.addEventListener("submit", () => { sent = true; });
  document.addEventListener("click", ({ target }) => {
    byShortcut = Boolean(target.closest("a[data-key], [data-keeps-draft]"));
  });
  window.addEventListener("beforeunload", (event) => {
    if (!unsaved && !restored) return;
    try {
      sessionStorage.setItem(key, JSON.stringify({ draft: read(), version, sent }));
    } catch {
      byShortcut = false;  // The draft is too large to keep.
    }
    // Any other way out may close the tab, and the draft with it.
    if (unsaved && !sent && !byShortcut) event.preventDefault();
    byShortcut = false;
  });
}
