// Where something is printed: boxes on a picture, and the place enlarged.
// A mark is a region with a `tone`, and perhaps a `label` and a `note`. Its box is in the upright
// original's pixels, so it is scaled by the picture's `size`, whatever the preview's own.

import { el, quiet } from "./dom.js";

const MARGIN = 0.7; // Around an enlarged box, in heights of its line.
const SHARPNESS = 2;
const CLOSE_UP = { width: 520, height: 90, lines: 3 };
const WHOLE_ROW = { width: 520, height: 64, lines: 3, isWhole: true };
const SMALL = { width: 200, height: 32, lines: 1.5 };
const joined = (...words) => words.filter(Boolean).join(" · ");

/** The place cut out of the picture, with at least the height of so many `lines` in view. */
function enlarged({ box, tone, text }, picture, { width, height, lines, isWhole }) {
  const canvas = el("canvas", { width: SHARPNESS * width, height: SHARPNESS * height });
  Object.assign(canvas, { className: `enlarged ${tone}`, role: "img", ariaLabel: text });
  const [left, top, right, bottom] = box;
  const [across, down] = [right - left, bottom - top];
  const line = Math.max(1, Math.min(across, down));
  const margin = MARGIN * line;
  const span = isWhole ? picture.size[0] : across + 2 * margin;
  const zoom = Math.min(canvas.width / span, canvas.height / (down + (lines - 1) * line));
  // The view stays on the picture, where a label may be, and does not hang over its edge.
  const start = (middle, seen, whole) =>
    seen > whole ? (whole - seen) / 2 : Math.min(Math.max(0, middle - seen / 2), whole - seen);
  const pen = canvas.getContext("2d");
  pen.imageSmoothingQuality = "high";
  pen.scale(zoom, zoom);
  pen.translate(
    -start((left + right) / 2, canvas.width / zoom, picture.size[0]),
    -start((top + bottom) / 2, canvas.height / zoom, picture.size[1]),
  );
  for (const image of [picture.image, picture.sharper]) if (image) pen.drawImage(image, 0, 0, ...picture.size);
  if (lines > SMALL.lines) {
    Object.assign(pen, { strokeStyle: "#444", lineWidth: (1.5 * SHARPNESS) / zoom });
    pen.strokeRect(left - margin / 3, top - margin / 5, across + margin / 1.5, down + margin / 2.5);
  }
  return canvas;
}

/** A picture with its boxes, and one of them enlarged. `show` chooses which. */
export function viewer(marks, pictures) {
  const [closeUp, sheet] = [el("figure", { id: "close-up" }), el("div", { id: "sheet" })];
  const frame = el("div", { id: "frame" }, sheet);
  const element = el("div", { id: "evidence", hidden: true }, closeUp, frame);

  function show(chosen) {
    const picture = pictures[chosen.image];
    const isChosen = ({ box }) => String(box) === String(chosen.box);
    const others = marks.filter((mark) => mark.image === chosen.image && !isChosen(mark));
    const boxes = [...others, chosen].map((mark) => {
      const [left, top, right, bottom] = mark.box.map((at, axis) => at / picture.size[axis % 2]);
      const box = el("button", {
        type: "button",
        className: `box ${mark.tone}`,
        ariaLabel: `Enlarge ${mark.text}`,
        ariaPressed: mark === chosen,
        onclick: () => (show(mark), sheet.querySelector("button:last-child").focus()),
      });
      box.style.inset = [top, 1 - right, 1 - bottom, left].map((at) => `${100 * at}%`).join(" ");
      return box;
    });
    sheet.style.setProperty("--shape", picture.size[0] / picture.size[1]);
    sheet.replaceChildren(el("img", { src: picture.image.src, alt: picture.label }), ...boxes);
    const caption = joined(chosen.label, chosen.note, pictures.length > 1 && picture.label);
    closeUp.replaceChildren(
      enlarged(chosen, picture, CLOSE_UP),
      enlarged(chosen, picture, WHOLE_ROW), // A figure's label is often across the page.
      el("figcaption", { className: "quiet" }, caption && `${caption}: `, el("q", {}, chosen.text)),
    );
    element.hidden = false;
    // A very long picture scrolls in its frame.
    requestAnimationFrame(() => (frame.scrollTop = boxes.at(-1).offsetTop - frame.clientHeight / 2));
  }

  const first = marks.find((mark) => pictures[mark.image]);
  if (first) show(first);
  return { element, show };
}

/** A small enlargement to press, or words where there is no picture. */
export function place(mark, pictures, names, onPress) {
  const picture = pictures[mark.image];
  if (!picture) {
    const where = `${names[mark.image] ?? "image"} at ${mark.box.join(", ")}`;
    return el("span", { className: "quiet" }, `${joined(mark.note, where)}: `, el("q", {}, mark.text));
  }
  return el(
    "button",
    { type: "button", className: "place", title: mark.text, onclick: onPress },
    enlarged(mark, picture, SMALL),
    quiet(joined(mark.note, pictures.length > 1 && picture.label)),
  );
}

export function marksOf({ checker, regions, verdict, field }) {
  const note = checker === "text" && verdict === "no" && "nearest text";
  return regions.map((region) => ({ ...region, tone: verdict, label: field?.slice(1), note }));
}
