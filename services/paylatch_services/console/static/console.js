"use strict";

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const regions = [...document.querySelectorAll("[data-live]")];
const shown = new Map(regions.map((region) => [region.id, region.innerHTML]));

// A button that is replaced between press and release would lose the click.
let isPressed = false;
for (const name of ["pointerdown", "pointerup", "pointercancel"]) {
  document.addEventListener(name, () => (isPressed = name === "pointerdown"));
}

function show(page) {
  for (const region of regions) {
    // `data-live` may name what to show once the region's subject has been replaced.
    const fresh = page.getElementById(region.id) ?? page.getElementById(region.dataset.live);
    if (!fresh || fresh.innerHTML === shown.get(region.id)) continue;
    const focused = region.contains(document.activeElement) ? document.activeElement : null;
    shown.set(region.id, fresh.innerHTML);
    const opened = region.querySelectorAll("details[id][open]");
    region.replaceChildren(...fresh.childNodes);
    for (const { id } of opened) document.getElementById(id)?.setAttribute("open", "");
    const link = focused?.getAttribute("href");
    const twin = link
      ? region.querySelector(`[href="${CSS.escape(link)}"]`)
      : focused?.id && document.getElementById(focused.id);
    if (twin) twin.focus({ preventScroll: true });
  }
  document.body.dataset.seq = page.body.dataset.seq;
}

// The gateway holds each request until the journal has something newer than this page.
async function stayLive(url) {
  const offline = document.getElementById("offline");
  for (;;) {
    await pause(1000);
    if (document.hidden) continue;
    try {
      const after = offline.hidden ? document.body.dataset.seq : "0";
      const response = await fetch(url, { headers: { "Paylatch-After": after } });
      if (response.redirected) return location.reload();
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      while (isPressed) await pause(100);
      show(page);
      offline.hidden = true;
    } catch {
      await pause(2000);
      offline.hidden = false;
    }
  }
}

if (regions.length && document.body.dataset.url) stayLive(document.body.dataset.url);
