// What a page does when one of its own requests finds that the login has expired.
"use strict";
{
  const loginPage = document.currentScript.dataset.login;
  const notice = Object.assign(document.createElement("p"), { className: "notice warn", role: "alert" });
  const link = Object.assign(document.createElement("a"), { href: loginPage, target: "_blank" });
  link.textContent = "Log in again in a new tab";
  notice.append("Your login has expired. ", link, ", then carry on here. What you typed is kept.");

  let typed = false;
  let expired = false;
  document.addEventListener("input", () => { typed = true; });

  document.addEventListener("loginexpired", () => {
    if (!typed) return location.reload();
    expired = true;
    if (notice.isConnected) return;
    document.getElementById("content").prepend(notice);
    notice.scrollIntoView({ block: "nearest" });
  });

  // Logging in changes the CSRF cookie, which this page's forms have to match.
  document.addEventListener("formdata", ({ formData }) => {
    const cookie = document.cookie.match(/(?:^|; )evalreg_csrf=(\w+)/);
    if (!expired || !cookie || !formData.has("csrfmiddlewaretoken")) return;
    formData.set("csrfmiddlewaretoken", cookie[1]);
    notice.remove();
  }, true);
}
