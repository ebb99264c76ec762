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

  async function send(seen) {
    const body = new FormData(form);
    if (seen) body.set("confirm", seen);
    body.set("in_place", "");
    const html = await fetchHtml(location.href, { method: "POST", body });
    return new DOMParser().parseFromString(html, "text/html");
  }

  // One request at a time, since each reads the whole file.
  async function refresh(seen) {
    outdate();
    if (sending || !form.elements.file.files.length) return;
    sending = true;
    form.ariaBusy = "true";
    try {
      let page, sent;
      do {
        sent = asked;
        page = await send(seen);
        seen = null;
        if (page.getElementById("done")) return location.assign(page.getElementById("done").getAttribute("href"));
      } while (sent !== asked);
      // Left alone otherwise, so that the box in use keeps the focus.
      const parts = newColumns || !columns.firstElementChild ? [columns, preview] : [preview];
      const focused = document.activeElement.id;
      for (const part of parts) part.replaceChildren(...page.getElementById(part.id).childNodes);
      document.getElementById(focused)?.focus({ preventScroll: true });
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
    if (target.name === "conflicts") for (const side of preview.querySelectorAll("[type=radio]")) side.checked = false;
    refresh();
  });
  // The import goes this way too, so the file and the choices are still there if it is held back.
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    refresh(event.submitter?.value);
  });
}
