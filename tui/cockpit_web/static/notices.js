// What the page says of an act. Notices float above it, so that they move nothing.

const SHOWN_FOR = 6000;
let fading;

export function say(words) {
  clearTimeout(fading);
  document.querySelector("#failed").replaceChildren();
  document.querySelector("#said").textContent = words;
  if (words) fading = setTimeout(() => say(""), SHOWN_FOR + 40 * words.length);
}

// It stays until it is dismissed, since it may hold a hook's output.
export function complain(words) {
  say("");
  const text = Object.assign(document.createElement("p"), { textContent: words, tabIndex: 0 });
  const button = Object.assign(document.createElement("button"), { textContent: "Dismiss", className: "small" });
  button.addEventListener("click", () => say(""));
  document.querySelector("#failed").append(text, button);
}

export function announce(words) {
  document.querySelector("#heard").textContent = words;
}

export function sayOnTheNextPage(words) {
  sessionStorage.setItem("said", words);
}

export function startNotices() {
  document.querySelector("#said").addEventListener("click", () => say(""));
  const words = sessionStorage.getItem("said");
  sessionStorage.removeItem("said");
  if (words) say(words.trim());
}
