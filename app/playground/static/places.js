// Where something is printed: boxes on a picture, and the place enlarged.
// A mark is a region with a `tone`, and perhaps a `label` and a `note`. Its box is in the upright
// original's pixels, so it is scaled by the picture's `size`, whatever the preview's own.

import { el, quiet } from "./dom.js";

const SHARPNESS = 2;
// A canvas's size, and how many lines of the text it has room for at least.
const CLOSE_UP = { width: 520, height: 90, lines: 3 };
const WHOLE_ROW = { width: 520, height: 64, lines: 3 };
const SMALL = { width: 200, height: 34, lines: 1.6 };

const joined = (...words) => words.filter(Boolean).join(" · ");
const lineOf = ([left, top, right, bottom]) => Math.max(1, Math.min(right - left, bottom - top));

/** How much of the picture's width is in view when the box just fits. */
function spanOf(box, { width, height, lines }) {
  const [left, top, right, bottom] = box;
  const tall = bottom - top + (lines - 1) * lineOf(box);
  return Math.max(right - left + lineOf(box), (tall * width) / height);
}

/** The place cut out of the picture, with its box around it. */
function enlarged({ box, tone, text }, picture, view, leastSpan = 0) {
  const canvas = el("canvas", { width: SHARPNESS * view.width, height: SHARPNESS * view.height });
  Object.assign(canvas, { className: `enlarged ${tone}`, role: "img", ariaLabel: text });
  const [left, top, right, bottom] = box;
  const zoom = canvas.width / Math.max(leastSpan, spanOf(box, view));
  const gap = lineOf(box) / 8;
  // The view stays on the picture, where a label may be, and does not hang far over its edge.
  const start = (middle, seen, whole) =>
    seen >= whole ? (whole - seen) / 2 : Math.min(Math.max(-2 * gap, middle - seen / 2), whole - seen + 2 * gap);
  const pen = canvas.getContext("2d");
  Object.assign(pen, { imageSmoothingQuality: "high", strokeStyle: "#888", lineWidth: SHARPNESS / zoom });
  pen.scale(zoom, zoom);
  pen.translate(
    -start((left + right) / 2, canvas.width / zoom, picture.size[0]),
    -start((top + bottom) / 2, canvas.height / zoom, picture.size[1]),
  );
  for (const image of [picture.image, picture.sharper].filter(Boolean)) {
    pen.drawImage(image, 0, 0, ...picture.size);
  }
  pen.strokeRect(left - gap, top - gap, right - left + 2 * gap, bottom - top + 2 * gap);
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
    // A figure's label is often across the page.
    const hidesRow = spanOf(chosen.box, CLOSE_UP) < 0.75 * picture.size[0];
    closeUp.replaceChildren(
      enlarged(chosen, picture, CLOSE_UP),
      hidesRow ? enlarged(chosen, picture, WHOLE_ROW, picture.size[0]) : "",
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
