// Behaviour that any page can ask for with a data- attribute.
// All markup comes from the server's templates, already escaped.
"use strict";
{
  const POLL_MS = 1000;
  const POLLS_PER_REFRESH = 5;

  const parse = (html) => new DOMParser().parseFromString(html, "text/html");

  function showError(place, text) {
    place.querySelector(":scope > .trouble")?.remove();
    const notice = Object.assign(document.createElement("p"), { textContent: text });
    notice.className = "notice warn trouble";
    notice.role = "alert";
    place.prepend(notice);
  }

  // data-load: a part that is fetched when it comes into view.
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      watcher.unobserve(target);
      fetchHtml(target.dataset.load).then(
        (html) => { target.innerHTML = html; },
        (error) => showError(target, `This could not be loaded (${error.message}). Reload the page.`),
      );
    }
  }, { rootMargin: "600px" });
  for (const part of document.querySelectorAll("[data-load]")) {
    const closed = part.closest("details:not([open])");
    if (closed) closed.addEventListener("toggle", () => watcher.observe(part), { once: true });
    else watcher.observe(part);
  }

  // data-poll: a batch's progress. Parts marked data-live cost more, and are refreshed less often.
  async function poll(panel, count) {
    try {
      if (!document.hidden) {
        const html = await fetchHtml(panel.dataset.poll);
        const moved = html !== panel.lastHtml;
        if (moved) panel.innerHTML = panel.lastHtml = html;
        if (panel.querySelector("[data-finished]")) return location.reload();
        panel.behind ||= moved;
        if (panel.behind && count % POLLS_PER_REFRESH === 0) {
          panel.behind = false;
          await refreshLiveParts();
        }
      }
    } catch (error) {
      panel.lastHtml = null;
      showError(panel, `These figures are old, because new ones could not be loaded (${error.message}). Still trying.`);
    }
    setTimeout(poll, POLL_MS, panel, count + 1);
  }

  async function refreshLiveParts() {
    if (!document.querySelector("[data-live]")) return;
    const page = parse(await fetchHtml(location.href));
    for (const part of document.querySelectorAll("[data-live]:not(:focus-within)")) {
      part.replaceChildren(...page.getElementById(part.id).childNodes);
    }
  }
  for (const panel of document.querySelectorAll("[data-poll]")) setTimeout(poll, POLL_MS, panel, 1);

  // data-wait: the page is loaded again once the server leaves this part out.
  async function wait() {
    const html = document.hidden ? null : await fetchHtml(location.href).catch(() => null);
    if (html && !parse(html).querySelector("[data-wait]")) location.reload();
    else setTimeout(wait, POLL_MS);
  }
  if (document.querySelector("[data-wait]")) setTimeout(wait, POLL_MS);

  // A second click would start a second batch.
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.method !== "post") return;
    if (form.ariaBusy) event.preventDefault();
    form.ariaBusy = "true";
  });
  // A form can be sent again after going back to it, or after stopping the browser's wait.
  const freeForms = () => { for (const form of document.forms) form.ariaBusy = null; };
  window.addEventListener("pageshow", freeForms);
  window.navigation?.addEventListener("navigateerror", freeForms);

  // data-once: a form's reply. Reloading it opens the form, and does not send it again.
  if (document.querySelector("[data-once]")) history.replaceState(null, "", location.href);

  // data-key: a key that clicks the control, unless it is typed into a field.
  document.addEventListener("keydown", (event) => {
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])")) return;
    const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
    if (!control) return;
    event.preventDefault();
    control.click();
  });

  // data-source switches the view of every answer on the page, and data-copy copies a part's text.
  document.addEventListener("click", async ({ target }) => {
    const label = target.closest("[data-source]")?.querySelector(".when-source");
    if (label) document.body.dataset.view = getComputedStyle(label).display === "none" ? "source" : "rendered";
    const button = target.closest("[data-copy]");
    if (!button) return;
    const part = document.getElementById(button.dataset.copy);
    try {
      await navigator.clipboard.writeText(part.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers lend the clipboard only to HTTPS and loopback.
      getSelection().selectAllChildren(part);
      button.textContent = "Press Ctrl+C";
    }
  });

  const closeMenus = (except) => {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
  };
  document.addEventListener("click", (event) => closeMenus(event.target));
  document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));
}
