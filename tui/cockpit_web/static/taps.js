// Make sure that a tap on a deciding button was meant for it.
// A finger aims at a place, so the button must have been in sight at that place for the whole wait,
// whatever moved or covered it. A key goes to the button itself, which must only not be new.
import { announce, say } from "./notices.js";

const STILL_FOR = 700; // milliseconds
const ARMED_FOR = 8000;
const LOOK_EVERY = 100;
const PROBES_APART = 32; // pixels, which is less than anything that floats above the page
const sightings = new WeakMap(); // of each button: how it shows, and from when a tap and a key count
const disarming = new WeakMap();
let press = null; // the one in progress: when it went down, and whether it is a tap

const buttons = () => document.querySelectorAll("[data-decides]");

function probes(from, length) {
  const steps = Math.max(2, Math.ceil(length / PROBES_APART));
  return Array.from({ length: steps + 1 }, (_, step) => from + 4 + ((length - 8) * step) / steps);
}

// Where it is on the screen, and which parts of it a finger can reach: "" for none.
function sightOf(button) {
  const { x, y, width, height } = button.getBoundingClientRect();
  const { offsetLeft, offsetTop, scale } = visualViewport;
  const place = { x: (x - offsetLeft) * scale, y: (y - offsetTop) * scale, reach: "" };
  if (!width || y > innerHeight || y + height < 0) return place;
  const reached = probes(y, height).flatMap((top) =>
    probes(x, width).map((left) => button.contains(document.elementFromPoint(left, top))),
  );
  return reached.includes(true) ? { ...place, reach: reached.join() } : place;
}

function look() {
  const now = performance.now();
  for (const button of document.hidden ? [] : buttons()) {
    const sight = sightOf(button);
    let last = sightings.get(button);
    if (!last || last.reach !== sight.reach || Math.hypot(sight.x - last.x, sight.y - last.y) > 2) {
      last = { ...sight, tapFrom: now + STILL_FOR, keyFrom: last?.keyFrom ?? now + STILL_FOR };
      sightings.set(button, last);
    }
    const waits = now < (sight.reach && !button.matches(":focus-visible") ? last.tapFrom : last.keyFrom);
    if (!waits) button.removeAttribute("aria-disabled");
    else if (!button.hasAttribute("aria-disabled")) button.setAttribute("aria-disabled", "true");
  }
}

function restrain(...some) {
  some.forEach((button) => sightings.delete(button));
  look();
}

export function restrainAll() {
  restrain(...buttons());
}

export function disarm(button) {
  clearTimeout(disarming.get(button));
  delete button.dataset.armed;
}

// Whether this press of a form's button is to send the form.
export function counts(button) {
  if (!button?.matches("[data-decides]")) return true;
  look();
  const from = sightings.get(button)?.[press?.isTap ? "tapFrom" : "keyFrom"] ?? Infinity;
  if ((press?.at ?? performance.now()) < from || button.closest("[data-changed]")) {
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
    look();
    press = { at: performance.now(), isTap: event.type === "pointerdown" };
    if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) event.preventDefault();
  };
  addEventListener("pointerdown", down, true);
  addEventListener("keydown", down, true);
  // A screen reader's press comes with neither.
  const over = () => {
    const ended = press;
    setTimeout(() => press === ended && (press = null));
  };
  for (const name of ["click", "keyup", "pointercancel"]) addEventListener(name, over, true);
  // An answer that has been changed has not been confirmed.
  addEventListener("input", (event) => event.target.form?.querySelectorAll("[data-armed]").forEach(disarm));
  addEventListener("pageshow", (event) => event.persisted && restrainAll());
  document.addEventListener("visibilitychange", restrainAll);
  // These only dim a button sooner than the next look would.
  for (const name of ["scroll", "input", "click"]) addEventListener(name, look);
  document.addEventListener("changed", look);
  setInterval(look, LOOK_EVERY);
  look();
}
