// Change the page in place, so that the reader's place, focus, selection and typing all stay.
import { writeTimes } from "./times.js";

// These are the reader's or a script's, and the server does not know them.
const OWN = new Set(["open", "aria-disabled", "aria-busy", "data-armed", "data-changed", "data-sent"]);

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  writeTimes(template.content);
  return template.content;
}

export function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.matches?.("[data-answer]")) return; // a form's answer fills that
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (!OWN.has(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (!OWN.has(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

// An element with an id is only ever matched with the one of the same id.
export function morphChildren(parent, fresh) {
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const byId = new Map();
  const unnamed = [];
  for (const node of [...parent.childNodes]) {
    if (!node.id) unnamed.push(node);
    else if (ids.has(node.id)) byId.set(node.id, node);
    else node.remove();
  }
  let next = 0;
  const matched = wanted.map((node) => {
    let old = byId.get(node.id);
    if (!node.id && unnamed[next]?.nodeName === node.nodeName) old = unnamed[next++];
    if (old) morph(old, node);
    return old ?? node;
  });
  for (const node of unnamed.slice(next)) node.remove();
  // White space gives way to elements, since moving an element would take the focus from it.
  let cursor = parent.firstChild;
  for (const node of matched) {
    while (cursor && cursor !== node && cursor.nodeType === Node.TEXT_NODE && node.parentNode === parent) {
      const passed = cursor;
      cursor = cursor.nextSibling;
      if (node.nodeType === Node.ELEMENT_NODE) passed.remove();
    }
    if (cursor === node) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

export function isAtTheEnd() {
  return document.documentElement.scrollHeight - innerHeight - scrollY < 40;
}

export function scrollToTheEnd() {
  scrollTo(0, document.documentElement.scrollHeight);
}

export function firstInView(selector) {
  const top = document.querySelector("#head")?.getBoundingClientRect().bottom ?? 0;
  return [...document.querySelectorAll(selector)].find((each) => {
    const box = each.getBoundingClientRect();
    return box.height > 0 && box.bottom > top;
  });
}

// Where the focus goes if its element does: to a card near it, or else to that part of the page.
// Never to another request's button, which a second Enter would press.
function heirOf(focused) {
  const part = focused.closest("main > div") ?? document.querySelector("#main");
  const cards = () => [...part.querySelectorAll(".request")];
  const own = focused.closest(".request");
  const before = own ? cards() : [];
  const at = before.indexOf(own);
  const nearest = [...before.slice(at), ...before.slice(0, at).reverse()];
  return () => {
    const now = new Map(cards().map((card) => [card.dataset.request, card]));
    return nearest.map((card) => now.get(card.dataset.request)).find(Boolean) ?? (own && cards()[0]) ?? part;
  };
}

// Every change goes through here. With `follows`, a reader at the end stays at the end.
export function steadily(change, follows = false) {
  const pinned = follows && isAtTheEnd() && getSelection().isCollapsed;
  const anchor = firstInView("main :is(.item, .request, li[id], .edit[id])");
  const before = anchor?.getBoundingClientRect().top;
  const focused = document.activeElement;
  const heir = heirOf(focused);
  change();
  const keepsPlace = anchor?.isConnected && (scrollY > 0 || anchor.matches(".item"));
  if (pinned) scrollToTheEnd();
  else if (keepsPlace && anchor.getBoundingClientRect().top !== before) {
    scrollBy(0, anchor.getBoundingClientRect().top - before);
  }
  if (!focused.isConnected) heir().focus({ preventScroll: true });
  document.dispatchEvent(new Event("changed"));
}
