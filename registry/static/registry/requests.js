// fetchHtml, through which every script asks the server, so that each outlasts an expired login.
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

  function askToLogIn() {
    if (!typed) return location.reload();
    expired = true;
    if (notice.isConnected) return;
    document.getElementById("content").prepend(notice);
    notice.scrollIntoView({ block: "nearest" });
  }

  window.fetchHtml = async (url, options) => {
    const response = await fetch(url, options);
    if (response.redirected || response.headers.has("Evalreg-Unsent")) {
      askToLogIn();
      throw new Error("the login had expired");
    }
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    notice.remove();
    return response.text();
  };

  // Logging in changes the CSRF cookie, which this page's forms have to match.
  document.addEventListener("formdata", ({ formData }) => {
    const cookie = document.cookie.match(/(?:^|; )evalreg_csrf=(\w+)/);
    if (!expired || !cookie || !formData.has("csrfmiddlewaretoken")) return;
    formData.set("csrfmiddlewaretoken", cookie[1]);
  }, true);
}
