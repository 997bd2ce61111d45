"use strict";

// What was typed and not yet sent outlasts a reload, Back and a change of language, in this tab.
{
  const key = `draft ${location.pathname}${location.search}`;
  const TYPED = "input:not([type=hidden], [type=file], [type=password]), select, textarea";
  // A draft is as old as the page that it was begun on, so it must not pass for a newer one.
  const DATED = "[name=seen_seq], [name=once]";
  const forms = [...document.querySelectorAll("main form[method=post]")].filter((form) =>
    form.querySelector(TYPED),
  );
  // A tick that says "I have read this" must be given again to what the page says now.
  const CONSENT = "[type=checkbox][required]";
  const isChoice = (control) => ["checkbox", "radio"].includes(control.type);
  const controlsOf = (form) =>
    [...form.querySelectorAll(`${TYPED}, ${DATED}`)].filter((control) => !control.matches(CONSENT));
  const nameOf = (control) => (isChoice(control) ? `${control.name}=${control.value}` : control.name);
  const actionOf = (form) => form.getAttribute("action") ?? "";

  const [navigation] = performance.getEntriesByType("navigation");
  const isShownAgain = navigation?.type !== "navigate";
  const isReturn = isShownAgain || sessionStorage.getItem("translating") === key;
  sessionStorage.removeItem("translating");
  if (!document.querySelector("nav")) {
    // Signed out. Nothing that was typed under a session stays behind.
    for (const other of Object.keys(sessionStorage)) if (other !== key) sessionStorage.removeItem(other);
  }
  if (!isReturn) sessionStorage.removeItem(key);
  const drafts = JSON.parse(sessionStorage.getItem(key) ?? "{}");

  for (const form of forms) {
    // The browser's own memory would put old values beside a fresh `seen_seq`.
    form.autocomplete = "off";
    const draft = new Map(drafts[actionOf(form)]);
    for (const control of controlsOf(form)) {
      if (!draft.has(nameOf(control))) continue;
      const property = isChoice(control) ? "checked" : "value";
      if (control[property] === draft.get(nameOf(control))) continue;
      control[property] = draft.get(nameOf(control));
      control.closest("details")?.setAttribute("open", "");
    }
    form.addEventListener("input", ({ target }) => {
      if (target.matches(CONSENT)) return;
      const state = (control) => [nameOf(control), isChoice(control) ? control.checked : control.value];
      drafts[actionOf(form)] = controlsOf(form).map(state);
      sessionStorage.setItem(key, JSON.stringify(drafts));
    });
  }

  // The answer to a form is shown again as it was, which may no longer be how things stand.
  addEventListener("pageshow", ({ persisted }) => {
    if (isShownAgain || persisted) document.getElementById("kept")?.removeAttribute("hidden");
  });

  document.getElementById("language").addEventListener("submit", () => {
    sessionStorage.setItem("translating", key);
  });
}
