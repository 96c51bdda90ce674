// The request's files: dropped, pasted or picked. The server draws each as it will read it, so a
// PDF, a TIFF or a turned photo shows too, and a file that it cannot read is refused at once.

import { Refused, sendJson } from "./api.js";
import { $, el, onPick, say } from "./dom.js";

/** Each has a `name`, `type`, `dataUrl` and `pictures`, and `isOnDisk` or a `source` address. */
export let files = [];

const pages = $("#request").elements.pages;
const decoded = async (src) => {
  const image = el("img", { src });
  await image.decode();
  return image;
};

/** `origin` says where copied code can find the files. */
export async function setFiles(chosen, origin, kept = []) {
  say("#file-problem");
  if (!kept.length) pages.value = "";
  const added = chosen.map((file) => ({ name: file.name, type: file.type, ...origin, read: read(file) }));
  draw([...kept, ...added]);
  await Promise.all(added.map(preview));
}

/** Again, for another choice of pages, or now that the server answers. */
export function refreshFiles() {
  say("#file-problem");
  for (const file of files) if (file.isDocument || !file.pictures) preview(file);
}

/** The files once they are read, less any that cannot be. */
export async function readFiles() {
  await Promise.allSettled(files.map((file) => file.read));
  return files.filter((file) => file.dataUrl);
}

/** In the order of a result's `images`. Empty if any is missing, since the rest would shift. */
export async function picturesOf(asked) {
  const groups = await Promise.all(asked.map((file) => file.drawing));
  if (!groups.every(Boolean)) return [];
  return groups.flatMap((group, at) =>
    group.map((picture) => {
      const label = [(asked.length > 1 || !picture.page) && asked[at].name, picture.page && `page ${picture.page}`];
      return { ...picture, label: label.filter(Boolean).join(", ") };
    }),
  );
}

function read(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => (file.size ? resolve(reader.result) : reject(new Refused("the file is empty.")));
    reader.onerror = () => reject(new Refused("this could not be read as a file."));
    reader.readAsDataURL(file);
  });
}

async function preview(file) {
  const drawing = (file.drawing = render(file).then(
    (pictures) => {
      if (drawing === file.drawing) Object.assign(file, { pictures, problem: null });
      return pictures;
    },
    (error) => {
      if (drawing === file.drawing && files.includes(file)) refuse(file, error);
    },
  ));
  await drawing;
  draw(files);
  dispatchEvent(new Event("pictures"));
}

/** The first page tells quickly whether the file can be read, and whether it has others. */
async function render(file) {
  file.dataUrl = await file.read;
  if (!file.isDocument) {
    const first = await picturesFor(file, "1");
    if (!first[0].page) return first;
    Object.assign(file, { isDocument: true, pictures: first });
    draw(files);
  }
  return picturesFor(file, pages.value.trim() || null);
}

async function picturesFor(file, choice) {
  const { data } = await sendJson("v1/pages", { image: file.dataUrl, pages: choice });
  return Promise.all(
    data.map(async ({ url, size, page }) => {
      const image = await decoded(url);
      return { size, page, image, sharper: 2 * image.width < size[0] && (await original(file, size)) };
    }),
  );
}

/** To enlarge from, where the preview has lost the small print. Browsers turn only these upright. */
async function original({ type, dataUrl }, size) {
  const image = ["image/jpeg", "image/png"].includes(type) && (await decoded(dataUrl).catch(() => null));
  return image && String([image.width, image.height]) === String(size) && image;
}

/** A file stays if other pages, a key or a working server would do. */
function refuse(file, error) {
  Object.assign(file, { pictures: null, problem: error });
  if (error instanceof Refused && !file.isDocument) files = files.filter((other) => other !== file);
  const earlier = $("#file-problem").textContent;
  say("#file-problem", `${earlier}\n${file.name}: ${error.message.replace(/^image: /, "")}`.trim());
}

function draw(chosen) {
  files = chosen;
  $("#images").replaceChildren(...files.map(tile));
  $("#pick strong").textContent = files.length ? "Add an image or a PDF" : "Drop, paste or pick an image or a PDF";
  pages.disabled = $("#pages").hidden = !files.some((file) => file.isDocument);
  if (pages.disabled) pages.value = "";
}

function tile(file) {
  const onclick = () => {
    say("#file-problem");
    draw(files.filter((other) => other !== file));
    $("#pick").focus();
  };
  const sheets = (file.pictures ?? []).map(({ image, page }) => {
    const sheet = el("img", { src: image.src, alt: page ? `${file.name}, page ${page}` : file.name });
    return el("figure", {}, sheet, page && el("figcaption", {}, `${page}`));
  });
  const waiting = el("p", { className: "quiet" }, file.problem ? file.name : `Reading ${file.name}…`);
  return el(
    "li",
    {},
    sheets.length ? el("div", { className: "sheets" }, sheets) : waiting,
    el("button", { type: "button", ariaLabel: `Remove ${file.name}`, onclick }, "×"),
  );
}

onPick($("#pick"), $("#image-file"), (picked) => setFiles(picked, { isOnDisk: true }, files));
pages.addEventListener("change", refreshFiles);
