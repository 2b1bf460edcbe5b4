// Follow the server's events, and say so plainly whenever the page may be out of date.
import { morphChildren, parse, steadily } from "./changing.js";
import { announce } from "./notices.js";
import { restrainAll } from "./taps.js";
import { caughtUp, follows, held, letOldOnesGo, put } from "./transcript.js";

const SILENCE = 20000;
const GRACE = 3000; // for a link that has broken, and may be back at once
const ASK_EVERY = 5000; // a hidden tab holds no stream, and only asks what waits
const body = document.body;

let source = null;
let heardAt = Date.now();
let triedAt = 0;
let brokenAt = null;
let trouble = "";
let { title } = body.dataset;
let waiting = Number(body.dataset.waiting);

function makeRoomFor(banner) {
  const { style } = document.documentElement;
  const height = `${banner.offsetHeight}px`;
  if (height === (style.getPropertyValue("--stale") || "0px")) return;
  steadily(() => style.setProperty("--stale", height), follows());
}

function show() {
  const now = Date.now();
  const isLost = now - heardAt >= SILENCE || (brokenAt !== null && now - brokenAt >= GRACE);
  const isStale = isLost || Boolean(trouble);
  const time = new Date(heardAt).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  const words = isStale ? `Out of date. ${trouble || `Nothing heard since ${time}. Trying again…`}`.replaceAll("`", "") : "";
  const banner = document.querySelector("#stale");
  if (banner.textContent !== words) banner.textContent = words;
  makeRoomFor(banner);
  if (!isStale && "stale" in body.dataset) restrainAll();
  body.toggleAttribute("data-stale", isStale);
  const count = isStale ? "(?) " : waiting ? `(${waiting}) ` : "";
  if (document.title !== `${count}${title} · Cockpit`) document.title = `${count}${title} · Cockpit`;
}

function hear(facts) {
  heardAt = Date.now();
  brokenAt = null;
  if (facts.waiting > waiting) announce(`${facts.waiting} waiting in the inbox.`);
  ({ trouble = trouble, title = title, waiting = waiting } = facts);
  show();
}

function spliced(before = "", [start, middle, end]) {
  return before.slice(0, start) + middle + before.slice(before.length - end);
}

function connect() {
  const address = new URL(location.href);
  const has = [...document.querySelectorAll("[data-digest]")].map((part) => part.dataset.digest).join();
  for (const [name, value] of Object.entries({ has, ...held() })) address.searchParams.set(name, value);
  const parts = {};
  let items = {};
  source = new EventSource(address);
  source.onerror = () => {
    hangUp();
    brokenAt ??= Date.now();
    ask(false);
  };
  source.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if ("failed" in body.dataset && event.trouble === "") return location.reload();
    if (event.items) {
      items = Object.fromEntries(Object.entries(event.items).map(([at, change]) => [at, spliced(items[at], change)]));
    }
    if (event.parts || event.items) {
      steadily(() => {
        letOldOnesGo();
        for (const [name, change] of Object.entries(event.parts ?? {})) {
          const part = document.getElementById(name);
          parts[name] = spliced(parts[name], change);
          if (part) morphChildren(part, parse(parts[name]));
          part?.removeAttribute("data-digest");
        }
        if (event.gap) put(event.gap);
        if (event.items) Object.values(items).forEach(put);
      }, follows());
    }
    caughtUp();
    hear(event);
  };
}

function hangUp() {
  source?.close();
  source = null;
}

// An event source cannot tell why it was refused, so this finds out.
async function ask(isEnough) {
  try {
    const response = await fetch("/waiting", { signal: AbortSignal.timeout(SILENCE) });
    const facts = await response.json();
    if (isEnough && response.ok) hear({ trouble: "", ...facts });
    else if (!source) trouble = facts.error ?? "";
  } catch {
    trouble = "";
    brokenAt ??= Date.now();
  }
  show();
}

function keepUp() {
  const now = Date.now();
  if (document.hidden) {
    hangUp();
    // A browser wakes a hidden tab only once a minute, so silence alone means nothing here.
    if (now - triedAt >= ASK_EVERY) {
      triedAt = now;
      ask(true);
    }
    return;
  }
  if (source && now - Math.max(heardAt, triedAt) >= SILENCE) hangUp();
  if (!source && now - triedAt >= (brokenAt === null ? 0 : 2000)) {
    triedAt = now;
    connect();
  }
  show();
}

export function startFollowing() {
  setInterval(keepUp, 500);
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) brokenAt ??= Date.now(); // only the title has been kept current
    triedAt = 0;
    keepUp();
  });
  addEventListener("pagehide", hangUp);
  addEventListener("online", () => {
    hangUp();
    keepUp();
  });
  keepUp();
}
