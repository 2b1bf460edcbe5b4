// Start textual-serve's terminal with our token, and come back by ourselves after a lost link.
"use strict";

const LINK_LOST = 1006;
const RETRY_MS = 2000;
const token = new URLSearchParams(location.search).get("token");

function tell(words, { again = false } = {}) {
  document.getElementById("words").textContent = words;
  const button = document.getElementById("again");
  button.hidden = !again;
  button.onclick = () => location.reload();
  if (again) button.focus();
}

async function reloadWhenBack() {
  try {
    const answer = await fetch(location.href, { method: "HEAD" });
    if (answer.ok) location.reload();
    else tell("`cockpit web` was started again. Open the URL that it printed.");
  } catch {
    setTimeout(reloadWhenBack, RETRY_MS);
  }
}

// textual.js keeps its socket to itself, and adds a query of its own to the address.
window.WebSocket = class extends WebSocket {
  constructor(address) {
    super(`ws://${location.host}/${address}&token=${encodeURIComponent(token)}`);
    this.addEventListener("close", ({ code, reason }) => {
      if (code !== LINK_LOST) return tell(reason || "Disconnected.", { again: true });
      tell("The link is down, so this is out of date. Trying again…");
      setTimeout(reloadWhenBack, RETRY_MS);
    });
  }
};

// The terminal measures its cells once, so the font must be there first.
const startTerminal = window.onload;
window.onload = async () => {
  await document.fonts.load('15px "Roboto Mono"').catch(() => {});
  startTerminal();
  document.querySelector("#terminal textarea").focus();
};
