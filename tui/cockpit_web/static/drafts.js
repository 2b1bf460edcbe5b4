// Keep what is typed and chosen until it has been sent. `data-draft` names a field, or a group of
// fields that is kept whole, since a part of it would mean something else beside other defaults.

const KEPT = "textarea, select, input:not([type=hidden], [type=password], [type=file], [data-secret])";
const restored = new WeakSet();

const nameOf = (draft) => `drafted-${draft.dataset.draft}`;
const isTicked = (field) => field.matches("[type=radio], [type=checkbox]");
const keyOf = (field) => (isTicked(field) ? `${field.name}=${field.value}` : field.name);
const propertyOf = (field) => (isTicked(field) ? "checked" : "value");
const fieldsOf = (draft) => (draft.matches(KEPT) ? [draft] : [...draft.querySelectorAll(KEPT)]);

function written(draft) {
  return JSON.stringify(Object.fromEntries(fieldsOf(draft).map((field) => [keyOf(field), field[propertyOf(field)]])));
}

export function keepDraft(field) {
  const draft = field.closest("[data-draft]");
  if (draft) sessionStorage.setItem(nameOf(draft), written(draft));
}

export function restoreDrafts() {
  for (const draft of document.querySelectorAll("[data-draft]")) {
    if (restored.has(draft)) continue;
    restored.add(draft);
    const kept = JSON.parse(sessionStorage.getItem(nameOf(draft))) ?? {};
    for (const field of fieldsOf(draft).filter((each) => Object.hasOwn(kept, keyOf(each)))) {
      field[propertyOf(field)] = kept[keyOf(field)];
      if (field.value) field.closest("details")?.setAttribute("open", "");
    }
  }
}

// Returns what to call once the form has been sent. That spares what has been typed meanwhile.
export function noteDrafts(form) {
  const drafts = [form, ...form.querySelectorAll("*")].filter((each) => each.matches("[data-draft]"));
  const sent = new Map(drafts.map((draft) => [draft, written(draft)]));
  return () => {
    const done = drafts.filter((draft) => written(draft) === sent.get(draft));
    done.forEach((draft) => sessionStorage.removeItem(nameOf(draft)));
    return done;
  };
}
