// Hold a transcript's items in order, load its gaps as they come near, and remember the place.
import { firstInView, isAtTheEnd, morph, parse, scrollToTheEnd, steadily } from "./changing.js";

const list = document.querySelector("#items");
const MOST_HELD = 600; // while the reader stays at the end; older ones become a gap again
const RETRY_AFTER = 3000;
let loading = false;
let placed = !new URLSearchParams(location.search).has("at"); // else the end is not here yet

const at = (element) => Number(element.dataset.at);

// What the stream needs to know of the items that are here.
export function held() {
  if (!list) return {};
  const last = [...list.querySelectorAll(".item")].at(-1);
  const open = [...list.querySelectorAll("[data-open]")].slice(-200).map(at).join();
  return { end: last ? at(last) + 1 : 0, open, ...("calls" in list.dataset && { calls: 1 }) };
}

export function follows() {
  return Boolean(list) && placed;
}

export function caughtUp() {
  placed = true;
}

export function put(html) {
  const element = parse(html).firstElementChild;
  const old = document.getElementById(element.id);
  if (old) return morph(old, element);
  let before = list.lastElementChild;
  while (before && at(before) > at(element)) before = before.previousElementSibling;
  if (before?.matches(".gap") && at(element) < Number(before.dataset.stop)) return; // it loads with the gap
  list.insertBefore(element, before ? before.nextSibling : list.firstChild);
}

export function letOldOnesGo() {
  if (!list || list.childElementCount <= MOST_HELD || !isAtTheEnd() || !getSelection().isCollapsed) return;
  const kept = [...list.querySelectorAll(".item")].at(-MOST_HELD / 2);
  while (list.firstChild !== kept) list.firstChild.remove();
  list.prepend(parse(`<a id="gap-0" class="gap" data-at="0" data-stop="${at(kept)}" href="?at=${at(kept) - 1}">Earlier</a>`));
}

async function load(gap) {
  const older = gap.getBoundingClientRect().top < innerHeight / 2 || !at(gap);
  const wanted = new URLSearchParams({ start: at(gap), stop: gap.dataset.stop });
  if (older) wanted.set("older", 1);
  if ("calls" in list.dataset) wanted.set("calls", 1);
  loading = true;
  try {
    const response = await fetch(`${list.dataset.source}?${wanted}`, { signal: AbortSignal.timeout(30000) });
    if (!response.ok) throw new Error(response.statusText);
    const items = parse(await response.text());
    steadily(() => gap.replaceWith(items), follows());
  } catch {
    await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
  }
  loading = false;
  loadWhatIsNear();
}

function loadWhatIsNear() {
  const isNear = (gap) => Math.abs(gap.getBoundingClientRect().top - innerHeight / 2) < innerHeight;
  const gap = [...list.querySelectorAll(".gap")].find(isNear);
  if (gap && !loading) load(gap);
}

// The address names the place, so a reload, Back and a copied link all return to it.
function notePlace() {
  const item = isAtTheEnd() && placed ? null : firstInView("#items > .item");
  const address = item ? `${location.pathname}?at=${at(item)}` : location.pathname;
  history.replaceState(item && { top: item.getBoundingClientRect().top }, "", address);
}

function goToThePlace() {
  const wanted = new URLSearchParams(location.search).get("at");
  const item = wanted && [...list.querySelectorAll(".item:not([hidden])")].find((each) => at(each) >= Number(wanted));
  if (!item) return scrollToTheEnd();
  if (history.state) return scrollBy(0, item.getBoundingClientRect().top - history.state.top);
  item.classList.add("found");
  item.querySelector("details")?.setAttribute("open", "");
  item.scrollIntoView();
}

export function startTranscript() {
  if (!list) return;
  const toEnd = document.querySelector("#to-end");
  const look = () => {
    toEnd.hidden = isAtTheEnd();
    loadWhatIsNear();
  };
  let noting;
  history.scrollRestoration = "manual";
  goToThePlace();
  addEventListener("scroll", () => {
    look();
    clearTimeout(noting);
    noting = setTimeout(notePlace, 200);
  });
  document.addEventListener("changed", look);
  toEnd.addEventListener("click", scrollToTheEnd);
  look();
}
