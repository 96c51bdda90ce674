// Wires the form to the gateway and to the run.

import { apiKey, getJson, KeyRefused, streamRun } from "./api.js";
import { $, complain, el, onPick } from "./dom.js";
import { images, offerExamples, setImages } from "./images.js";
import { snippets } from "./snippets.js";
import * as runView from "./run.js";
import { openTraces } from "./traces.js";
import { wording } from "./wording.js";

const form = $("#request");
const { question } = form.elements;
let running = null;

/** Options that are left empty are not sent, so that the server's defaults hold. */
function readForm() {
  const filled = [...form.querySelectorAll("textarea, #options [name]")].filter(({ value }) =>
    value.trim(),
  );
  const pairs = filled.map(({ name, type, value }) => [name, type === "number" ? +value : value]);
  return { mode: form.elements.mode.value, fields: { question: "", ...Object.fromEntries(pairs) } };
}

async function ask() {
  const { mode, fields } = readForm();
  if (!fields.question && !images.length) return question.focus();
  cancel();
  const run = (running = new AbortController());
  complain();
  $("#stored").hidden = true;
  $("#cancel").hidden = false;
  runView.begin(fields.question);
  $("#output").scrollIntoView({ block: "nearest" });
  try {
    const body = { ...fields, images: images.map((image) => image.dataUrl) };
    for await (const [type, data] of streamRun(mode, body, run.signal)) {
      if (run === running) runView.observe(type, data);
    }
    if (run === running) $("#outcome").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (run !== running) return;
    runView.abandon("No answer");
    report(error);
  }
  if (run === running) stop();
}

function stop() {
  running.abort();
  running = null;
  if (document.activeElement === $("#cancel")) $("#ask").focus();
  $("#cancel").hidden = true;
}

function cancel() {
  if (!running) return;
  stop();
  runView.abandon("Cancelled");
}

function report(error) {
  complain(error.message);
  if (error instanceof KeyRefused) $("#key-dialog").showModal();
}

async function findModes() {
  try {
    const ids = (await getJson("v1/models")).data.map((model) => model.id);
    for (const input of form.elements.mode) {
      input.disabled = input.value !== "auto" && !ids.includes(`sherlock-${input.value}`);
      input.parentElement.title = input.disabled ? "Start the server with a verifier for this." : "";
    }
    const isMode = (id) => id === "sherlock" || id.replace("sherlock-", "") in wording.MODES;
    $("#model").textContent = ids.find((id) => !isMode(id)) ?? "";
    complain();
  } catch (error) {
    report(error);
  }
}

function describeMode() {
  $("#mode-help").textContent = wording.MODES[form.elements.mode.value];
}

function receive(files) {
  if (!/\.jsonl?$/i.test(files[0].name)) return setImages(files);
  openStored(files);
}

function openStored([file]) {
  cancel();
  openTraces(file).catch(() => complain(`${file.name} could not be read.`));
}

async function copyCode(language) {
  const code = snippets[language]({ ...readForm(), images, hasKey: Boolean(apiKey.get()) });
  $("#code").textContent = code;
  $("#code-dialog").showModal();
  const where = images.some((image) => !image.source) ? " Run it beside the image's file." : "";
  try {
    await navigator.clipboard.writeText(code);
    $("#code-title").textContent = `Copied.${where}`;
  } catch {
    // Browsers lend the clipboard only to https and localhost.
    getSelection().selectAllChildren($("#code"));
    $("#code-title").textContent = `Copy the selected code.${where}`;
  }
}

for (const value of Object.keys(wording.MODES)) {
  const input = el("input", { type: "radio", name: "mode", value, checked: value === "correct" });
  $("#modes").append(el("label", {}, input, value));
}
describeMode();
$("#modes").addEventListener("change", describeMode);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  ask();
});
// A browser cannot point at a wrong option while the options are folded away.
form.addEventListener("invalid", () => ($("details").open = true), true);
question.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
$("#cancel").addEventListener("click", cancel);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !$("dialog[open]")) cancel();
});
addEventListener("paste", ({ clipboardData, target }) => {
  // Office programs put a picture of any copied text on the clipboard, beside the text.
  const isTyping = target instanceof HTMLTextAreaElement && clipboardData.getData("text/plain");
  if (clipboardData.files.length && !isTyping) receive([...clipboardData.files]);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("#picker").classList.toggle("over", type === "dragover");
    if (type === "drop") receive([...event.dataTransfer.files]);
  });
}
onPick($("#open-trace"), $("#trace-file"), openStored);
$("#open-key").addEventListener("click", () => $("#key-dialog").showModal());
$("#key-dialog input").value = apiKey.get();
$("#key-dialog form").addEventListener("submit", ({ target }) => {
  apiKey.set(target.elements.key.value);
  findModes();
});
for (const button of document.querySelectorAll("[data-code]")) {
  button.addEventListener("click", () => copyCode(button.dataset.code));
}
offerExamples((text) => {
  question.value = text;
  question.focus();
});
findModes();
