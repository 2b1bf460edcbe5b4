// A request that has changed since this tab showed it has no buttons until it is read from its start.
import { say } from "./notices.js";
import { restrainAll } from "./taps.js";

const shownName = (card) => `shown-${card.dataset.request}`;

function markChanged() {
  for (const card of document.querySelectorAll(".request:not([data-changed])")) {
    if (!card.querySelector("[data-decides]")) continue;
    const shown = sessionStorage.getItem(shownName(card));
    if (shown === null) sessionStorage.setItem(shownName(card), card.dataset.revision);
    else if (shown !== card.dataset.revision) {
      card.dataset.changed = "";
      say("A request has changed since it was shown.");
    }
  }
}

function readAgain({ target }) {
  const card = target.closest(".changed button")?.closest(".request");
  if (!card) return;
  sessionStorage.setItem(shownName(card), card.dataset.revision);
  delete card.dataset.changed;
  say("");
  card.focus({ preventScroll: true });
  card.scrollIntoView();
  restrainAll();
}

export function startRevisions() {
  addEventListener("click", readAgain);
  document.addEventListener("changed", markChanged);
  markChanged();
}
