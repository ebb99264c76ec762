// Adds and removes the case form's rows. Their markup comes from the server's templates.
"use strict";
{
  const form = document.querySelector(".case-form");
  let added = 0;

  function outdateTrial() {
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
  }

  function removeRow(button) {
    button.closest("[data-rows]").querySelector(".tools :is(summary, button)").focus();
    button.closest(".row").remove();
    outdateTrial();
  }

  form.addEventListener("click", ({ target }) => {
    if (target.matches("[data-add]")) addRow(target);
    if (target.matches("[data-remove]")) removeRow(target);
  });
  form.addEventListener("input", outdateTrial);
  // A form that is sent again after a login has lost its files, and must not be saved without them.
  form.elements.uploads.addEventListener("change", ({ target }) => {
    form.elements.has_uploads.value = target.files.length || "";
  });
  // Anywhere else, Enter saves the case.
  document.getElementById("trial").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("input, select")) return;
    event.preventDefault();
    form.requestSubmit(form.elements.try);
  });
}
