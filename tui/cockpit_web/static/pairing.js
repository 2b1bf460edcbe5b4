// Fill in the pairing form. The code comes after the #, which no server or proxy is sent.

function nameOfThisDevice() {
  const known = [
    ["iPhone", "iPhone"], ["iPad", "iPad"], ["Android", "Android"], ["Macintosh", "Mac"],
    ["Windows", "Windows PC"], ["CrOS", "Chromebook"], ["Linux", "Linux PC"],
  ];
  return known.find(([word]) => navigator.userAgent.includes(word))?.[1] ?? "Device";
}

export function startPairing() {
  const form = document.querySelector("#pairing");
  if (!form) return;
  const takeCode = () => {
    if (!location.hash) return;
    form.elements.code.value = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
  };
  takeCode();
  addEventListener("hashchange", takeCode);
  form.elements.name.value ||= nameOfThisDevice();
}
