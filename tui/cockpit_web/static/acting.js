// Send forms with this device's key, and keep what is typed until it has been sent.
import { parse, scrollToTheEnd, steadily } from "./changing.js";
import { keepDraft, noteDrafts, restoreDrafts } from "./drafts.js";
import { addImages, startImages } from "./images.js";
import { complain, say, sayOnTheNextPage } from "./notices.js";
import { counts, disarm, startTaps } from "./taps.js";

const KEY = "acting-key";
const UNSURE = "No answer came, so this may or may not have been done. Check before you try again.";
const answers = new WeakMap(); // the HTML that an element was made from
const TOO_LARGE = "Your proxy refused that as too large, so nothing was sent. In nginx, raise client_max_body_size.";

async function post(address, values) {
  const headers = { "X-Cockpit-Key": localStorage.getItem(KEY) ?? "" };
  try {
    const response = await fetch(address, { method: "POST", headers, body: values });
    const isFromProxy = response.status === 413 && !response.headers.get("content-type")?.includes("json");
    return isFromProxy ? { error: TOO_LARGE } : await response.json();
  } catch {
    return { error: UNSURE };
  }
}

// The same answer again leaves the focus, the typing and a half-confirmed button as they are.
function showAnswer(place, html) {
  if (answers.get(place) === html) return;
  const fresh = parse(html);
  answers.set(fresh.firstElementChild, html);
  steadily(() => place.replaceWith(fresh));
}

async function send(form, button) {
  const values = new URLSearchParams(new FormData(form, button));
  if (button && "armed" in button.dataset) {
    values.set("confirmed", "1");
    disarm(button);
  }
  // A reason that has been typed goes with whichever of its request's buttons is pressed.
  const reason = form.closest(".request")?.querySelector("[name=reason]");
  if (reason) values.set("reason", reason.value);
  const forgetDrafts = noteDrafts(form.closest(".request") ?? form);
  if (button) say("");
  form.setAttribute("aria-busy", "true");
  const forgetImages = await addImages(form, values);
  if (!forgetImages) return form.removeAttribute("aria-busy");
  const outcome = await post(button?.getAttribute("formaction") ?? form.getAttribute("action"), values);
  if (!outcome.go) form.removeAttribute("aria-busy");
  const answer = form.closest("[data-answer]") ?? document.getElementById(form.dataset.for ?? "");
  if (outcome.error) {
    const again = answer?.querySelector("[data-again]"); // what it shows may be why this has failed
    if (again && again !== form && answer.contains(form)) send(again, null);
    return complain(outcome.error);
  }
  steadily(forgetImages);
  for (const draft of forgetDrafts()) {
    if (!outcome.go && draft.matches("textarea")) steadily(() => (draft.value = ""));
  }
  if (outcome.key) localStorage.setItem(KEY, outcome.key);
  // A form that has gone was overtaken by a newer one.
  if (outcome.html && form.isConnected) showAnswer(answer ?? form, outcome.html);
  if (outcome.go) {
    sayOnTheNextPage(outcome.said);
    location.replace(outcome.go);
  } else if (outcome.said) say(outcome.said);
  if (form.closest("#composer")) scrollToTheEnd();
}

function onSubmit(event) {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  if ("stale" in document.body.dataset) complain("This page is out of date, so nothing was sent.");
  else if (counts(event.submitter)) send(form, event.submitter);
}

function takeUpNewForms() {
  restoreDrafts();
  for (const form of document.querySelectorAll("[data-by-itself]:not([data-sent])")) {
    if (document.hidden) return; // nobody has seen it
    form.dataset.sent = "";
    send(form, null);
  }
}

export function startActing() {
  startTaps();
  startImages();
  addEventListener("submit", onSubmit);
  addEventListener("input", ({ target }) => {
    if (target.name === "subagent") target.form.elements.worktree.checked = "worktree" in target.selectedOptions[0].dataset;
    keepDraft(target);
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat && event.target.matches("textarea")) {
      event.target.form.querySelector("button:not([type=button])")?.click();
    }
  });
  document.addEventListener("changed", takeUpNewForms);
  document.addEventListener("visibilitychange", takeUpNewForms);
  takeUpNewForms();
}
