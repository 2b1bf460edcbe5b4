// Make sure that a tap on a deciding button was meant for it.
import { announce, say } from "./notices.js";

const STILL_FOR = 700; // milliseconds for which a button must have stood where it is
const ARMED_FOR = 8000;
const countsFrom = new WeakMap();
const disarming = new WeakMap();
let pressedAt = null; // when the finger or the key of the tap in progress went down

const buttons = () => document.querySelectorAll("[data-decides]");

function restrain(button) {
  const from = performance.now() + STILL_FOR;
  countsFrom.set(button, from);
  button.setAttribute("aria-disabled", "true");
  setTimeout(() => countsFrom.get(button) === from && button.removeAttribute("aria-disabled"), STILL_FOR + 5);
}

export function placesOfButtons() {
  return new Map([...buttons()].map((button) => [button, button.getBoundingClientRect()]));
}

export function restrainMoved(before) {
  for (const [button, now] of placesOfButtons()) {
    const then = before.get(button);
    if (!then || Math.hypot(now.x - then.x, now.y - then.y) > 2) restrain(button);
  }
}

export function restrainAll() {
  buttons().forEach(restrain);
}

export function disarm(button) {
  clearTimeout(disarming.get(button));
  delete button.dataset.armed;
}

// Whether this press of a form's button is to send the form.
export function counts(button) {
  if (!button?.matches("[data-decides]")) return true;
  if ((pressedAt ?? performance.now()) < (countsFrom.get(button) ?? Infinity)) {
    if (!("armed" in button.dataset)) say("That has only just come there. Read it, and tap again.");
    return false;
  }
  const once = !("twice" in button.dataset) || button.form.querySelector("[data-harmless]:checked");
  if (once || "armed" in button.dataset) return true;
  button.dataset.armed = "";
  restrain(button); // so that a double tap is not two
  disarming.set(button, setTimeout(() => disarm(button), ARMED_FOR));
  announce("Press again to confirm.");
  return false;
}

export function startTaps() {
  const down = (event) => {
    pressedAt = performance.now();
    if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) event.preventDefault();
  };
  addEventListener("pointerdown", down, true);
  addEventListener("keydown", down, true);
  // A screen reader's press comes with neither.
  const over = () => setTimeout(() => (pressedAt = null));
  for (const name of ["click", "keyup", "pointercancel"]) addEventListener(name, over, true);
  // An answer that has been changed has not been confirmed.
  addEventListener("input", (event) => event.target.form?.querySelectorAll("[data-armed]").forEach(disarm));
  addEventListener("pageshow", (event) => event.persisted && restrainAll());
  document.addEventListener("visibilitychange", restrainAll);
  restrainAll();
}
