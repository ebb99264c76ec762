// The case form's rows, and Try. All markup comes from the server's templates.
"use strict";
{
  const form = document.querySelector(".case-form");
  let added = 0;
  let edited = false;
  let trying = null;

  function outdateTrial() {
    edited = true;
    const notice = form.querySelector("[data-stale]");
    if (notice) notice.hidden = false;
  }

  function addRow(button) {
    const row = document.getElementById(button.dataset.add).content.firstElementChild.cloneNode(true);
    added += 1;
    for (const box of row.querySelectorAll("[name]")) box.name = box.name.replace("-NEW-", `-new${added}-`);
    button.closest("[data-rows]").querySelector("ol").append(row);
    button.closest(".menu")?.removeAttribute("open");
    row.querySelector("input[type=text], textarea").focus();
    edited = true;
  }

  function addTool(button) {
    const box = button.closest(".row").querySelector(`[name$="-${button.dataset.tool}"]`);
    box.value = `${box.value.trim()}\n${button.textContent}`.trim();
    button.closest(".menu").open = false;
    box.focus();
    outdateTrial();
  }

  function showTrying(status) {
    const { try: start, stop } = form.elements;
    const hadFocus = [start, stop].includes(document.activeElement);
    start.hidden = Boolean(trying);
    stop.hidden = !trying;
    if (hadFocus) (trying ? stop : start).focus();
    document.getElementById("trying").textContent = status;
  }

  // The page stays while the model answers, so stopping or a failure loses nothing that was typed.
  async function tryCase() {
    const body = new FormData(form, form.elements.try);
    trying = new AbortController();
    edited = false;
    showTrying("Waiting for the answer…");
    try {
      const html = await fetchHtml(form.getAttribute("action"), { method: "POST", body, signal: trying.signal });
      trying = null;
      showTried(new DOMParser().parseFromString(html, "text/html"));
    } catch (error) {
      trying = null;
      showTrying(error.name === "AbortError" ? "Stopped." : `It could not be tried (${error.message}).`);
    }
  }

  // The whole form comes back, with its faults marked, but it must not undo what was typed since.
  function showTried(page) {
    if (edited) {
      document.getElementById("outcome").replaceWith(page.getElementById("outcome"));
      outdateTrial();
      showTrying("Nothing is saved.");
    } else {
      form.replaceChildren(...page.querySelector(".case-form").childNodes);
      document.getElementById("outcome").focus();
      form.querySelector(".fault, .errorlist")?.scrollIntoView({ block: "center" });
    }
  }

  function removeRow(button) {
    button.closest("[data-rows]").querySelector(".tools :is(summary, button)").focus();
    button.closest(".row").remove();
    outdateTrial();
  }

  form.addEventListener("click", ({ target }) => {
    if (target.matches("[data-add]")) addRow(target);
    if (target.matches("[data-remove]")) removeRow(target);
    if (target.matches("[data-tool]")) addTool(target);
    if (target === form.elements.stop) trying.abort();
  });
  form.addEventListener("submit", (event) => {
    if (event.submitter !== form.elements.try) return;
    event.preventDefault();
    if (!trying) tryCase();
  });
  form.addEventListener("input", outdateTrial);
  // A form that is sent again after a login has lost its files, and must not be saved without them.
  form.addEventListener("change", ({ target }) => {
    if (target === form.elements.uploads) form.elements.has_uploads.value = target.files.length || "";
  });
  // Anywhere else, Enter saves the case.
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("#trial :is(input, select)")) return;
    event.preventDefault();
    form.requestSubmit(form.elements.try);
  });
}
