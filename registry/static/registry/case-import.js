// Keeps the import page's preview up to date in place, so that the chosen file stays chosen.
"use strict";
{
  const form = document.querySelector("form.import");
  const [columns, preview] = ["columns", "preview"].map((id) => document.getElementById(id));
  let asked = 0;
  let sending = false;
  let newColumns = false;

  function showError(text) {
    preview.querySelector(".trouble")?.remove();
    const notice = Object.assign(document.createElement("p"), { textContent: text });
    notice.className = "notice warn trouble";
    preview.prepend(notice);
  }

  // The button imports the form as it is, so it goes as soon as the preview is of something else.
  function outdate() {
    asked += 1;
    preview.querySelector("[name=confirm]")?.remove();
  }

  async function send() {
    const html = await fetchHtml(location.href, { method: "POST", body: new FormData(form) });
    return new DOMParser().parseFromString(html, "text/html");
  }

  // One request at a time, since each reads the whole file.
  async function refresh() {
    outdate();
    if (sending || !form.elements.file.files.length) return;
    sending = true;
    form.ariaBusy = "true";
    try {
      let page, sent;
      do {
        sent = asked;
        page = await send();
      } while (sent !== asked);
      // Left alone otherwise, so that the box in use keeps the focus.
      const parts = newColumns || !columns.firstElementChild ? [columns, preview] : [preview];
      for (const part of parts) part.replaceChildren(...page.getElementById(part.id).childNodes);
      newColumns = false;
      if (!columns.firstElementChild) document.getElementById("options").open = true;
    } catch (error) {
      showError(`The file could not be sent (${error.message}). If you have edited it, choose it again.`);
    }
    sending = false;
    form.ariaBusy = null;
  }

  form.addEventListener("input", outdate);
  form.addEventListener("change", ({ target }) => {
    newColumns ||= ["file", "sheet", "columns", "holds"].includes(target.name);
    // A tick is about one file's rows.
    if (target.name === "file") preview.replaceChildren();
    refresh();
  });
  form.addEventListener("submit", (event) => {
    if (event.submitter?.name) return;
    event.preventDefault();
    refresh();
  });
}
