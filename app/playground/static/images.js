// The request's images: dropped, pasted, picked, or one of the examples.

import { $, complain, el, onPick } from "./dom.js";

/** Each has a `name`, a `dataUrl`, and for an example the `source` that it came from. */
export let images = [];

export async function setImages(files, kept = []) {
  try {
    draw([...kept, ...(await Promise.all(files.map(read)))]);
  } catch {
    complain("That could not be read as a file.");
  }
}

export async function offerExamples(onChosen) {
  const questions = await (await fetch("playground/examples/questions.json")).json();
  for (const [name, question] of Object.entries(questions)) {
    const source = new URL(`playground/examples/${name}`, location).href;
    const thumbnail = el("img", { src: source, alt: `Example: ${question}` });
    const onclick = async () => {
      const file = new File([await (await fetch(source)).blob()], name, { type: "image/png" });
      draw([{ ...(await read(file)), source }]);
      onChosen(question);
    };
    $("#examples").append(el("button", { type: "button", title: question, onclick }, thumbnail));
  }
}

function read(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, type: file.type, dataUrl: reader.result });
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

function draw(chosen) {
  images = chosen;
  const items = images.map((image) => {
    const onclick = () => {
      draw(images.filter((other) => other !== image));
      $("#pick").focus();
    };
    const remove = el("button", { type: "button", ariaLabel: `Remove ${image.name}`, onclick }, "×");
    return el("li", {}, el("img", { src: image.dataUrl, alt: image.name }), remove);
  });
  $("#images").replaceChildren(...items);
  $("#pick strong").textContent = items.length ? "Add an image" : "Drop, paste or pick an image";
}

onPick($("#pick"), $("#image-file"), (files) => setImages(files, images));
