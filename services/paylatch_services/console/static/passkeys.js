"use strict";

// Password managers replace the browser's passkey objects, and break the helpers that turn them
// to and from JSON. So this reads and writes each field itself.
{
  const decode = (text) =>
    Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
  const encode = (bytes) =>
    btoa(String.fromCharCode(...new Uint8Array(bytes)))
      .replaceAll("+", "-")
      .replaceAll("/", "_")
      .replaceAll("=", "");

  const PARTS = {
    create: ["clientDataJSON", "attestationObject"],
    get: ["clientDataJSON", "authenticatorData", "signature", "userHandle"],
  };

  async function ask(ceremony, options) {
    const { user, allowCredentials = [], excludeCredentials = [] } = options;
    for (const named of [user, ...allowCredentials, ...excludeCredentials]) {
      if (named) named.id = decode(named.id);
    }
    const publicKey = { ...options, challenge: decode(options.challenge) };
    const credential = await navigator.credentials[ceremony]({ publicKey });
    const response = {};
    for (const part of PARTS[ceremony]) {
      if (credential.response[part]) response[part] = encode(credential.response[part]);
    }
    const id = encode(credential.rawId);
    return { id, rawId: id, type: "public-key", response };
  }

  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (!form.dataset.passkey) return;
    event.preventDefault();
    const failure = form.querySelector("[data-failure]");
    failure.hidden = true;
    try {
      const answer = await ask(form.dataset.passkey, JSON.parse(form.dataset.options));
      form.elements.credential.value = JSON.stringify(answer);
      form.submit();
    } catch {
      failure.hidden = false;
    }
  });
}
