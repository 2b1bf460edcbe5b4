// Attach images to a form's prompt: chosen, pasted or dropped. They wait in memory until it is sent.
import { complain } from "./notices.js";

const TAKEN = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const LONGEST_SIDE = 2560; // of one that has to be made smaller
const THUMBNAIL = 96;
const attached = new WeakMap(); // by its button, the promise of an image's name and bytes

const listOf = (form) => form?.querySelector("[data-images]");

function drawn(bitmap, side, canvas = document.createElement("canvas")) {
  const scale = Math.min(1, side / Math.max(bitmap.width, bitmap.height));
  canvas.width = Math.max(1, bitmap.width * scale);
  canvas.height = Math.max(1, bitmap.height * scale);
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white"; // JPEG would make what is transparent black
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas;
}

// A phone's photo is often over the limit, or of a kind that no model takes.
async function prepared(file, most, thumbnail) {
  const bitmap = await createImageBitmap(file);
  drawn(bitmap, THUMBNAIL, thumbnail);
  const fits = file.size <= most && TAKEN.includes(file.type);
  const blob = fits ? file : await new Promise((done) => drawn(bitmap, LONGEST_SIDE).toBlob(done, "image/jpeg", 0.85));
  const reader = new FileReader();
  await new Promise((done, fail) => Object.assign(reader, { onload: done, onerror: fail }).readAsDataURL(blob));
  const data = reader.result.slice(reader.result.indexOf(",") + 1);
  return { name: file.name, data: data.replaceAll("+", "-").replaceAll("/", "_") };
}

function attach(form, files) {
  const list = listOf(form);
  for (const file of files) {
    if (list.children.length >= list.dataset.most) return complain(`A prompt takes up to ${list.dataset.most} images.`);
    const button = Object.assign(document.createElement("button"), { type: "button", title: `Remove ${file.name}` });
    button.setAttribute("aria-label", button.title);
    button.addEventListener("click", () => button.remove());
    const image = prepared(file, Number(list.dataset.bytes), button.appendChild(document.createElement("canvas")));
    attached.set(button, image.catch(() => {
      button.remove();
      complain(`${file.name} is not an image that this browser can read.`);
    }));
    list.append(button);
  }
}

// Adds a form's images to its values. Returns what to call once they have been sent.
export async function addImages(form, values) {
  const buttons = [...(listOf(form)?.children ?? [])];
  for (const image of await Promise.all(buttons.map((button) => attached.get(button)))) {
    if (!image) return null;
    values.append("image-name", image.name);
    values.append("image", image.data);
  }
  return () => buttons.forEach((button) => button.remove());
}

export function startImages() {
  addEventListener("change", ({ target }) => {
    if (target.type !== "file") return;
    attach(target.form, [...target.files]);
    target.value = "";
  });
  for (const kind of ["paste", "drop"]) {
    addEventListener(kind, (event) => {
      const given = event.clipboardData ?? event.dataTransfer;
      const form = event.target.closest?.("form");
      // A spreadsheet puts a picture of its cells beside their text.
      if (!listOf(form) || !given.files.length || (kind === "paste" && given.types.includes("text/html") && given.getData("text/plain"))) return;
      event.preventDefault();
      attach(form, [...given.files]);
    });
  }
  addEventListener("dragover", (event) => {
    if (listOf(event.target.closest?.("form")) && event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
