// The request's form: its modes, its options, its schema, and the examples that fill it in.

import { fetchFile } from "./api.js";
import { $, el, say } from "./dom.js";
import { setFiles } from "./files.js";
import { wording } from "./wording.js";

export const form = $("#request");
const { question, draft, json_schema: schemaBox } = form.elements;
const NAMES_ONLY = /^[^{}[\]":]+$/;
let hasVerifier = true;

/** Options that are left empty are not sent, so that the server's defaults hold. */
export function readForm() {
  const pairs = filled(form).map(({ name, type, value }) => [name, type === "number" ? +value : value]);
  const fields = { question: "", ...Object.fromEntries(pairs) };
  if (fields.json_schema) fields.json_schema = readSchema();
  return { mode: form.elements.mode.value, fields };
}

export function setVerifier(isPresent) {
  hasVerifier = isPresent;
  describe();
}

/** A draft answers one question about one image, and one that is out of sight is forgotten. */
export function dropDraft() {
  if (!$("#settings").open) draft.value = "";
  describe();
}

export async function offerExamples() {
  const examples = JSON.parse(await (await fetchFile("playground/examples/examples.json")).text());
  for (const example of examples) {
    const isPdf = example.file.endsWith(".pdf");
    const picture = isPdf ? el("b", {}, "PDF") : el("img", { src: `playground/examples/${example.file}`, alt: "" });
    const onclick = () => choose(example).catch((error) => say("#file-problem", error.message));
    $("#examples").append(el("button", { type: "button", title: example.question, onclick }, picture, example.title));
  }
}

async function choose(example) {
  const source = new URL(`playground/examples/${example.file}`, location).href;
  const blob = await fetchFile(source);
  setFiles([new File([blob], example.file, { type: blob.type })], { source });
  question.value = example.question;
  draft.value = example.draft ?? "";
  schemaBox.value = example.schema ? layOut(example.schema) : "";
  $("#schema").open = Boolean(example.schema);
  describe();
  question.focus();
}

/** A property to a line. */
function layOut({ properties, required }) {
  const json = (value) => JSON.stringify(value).replaceAll(/":|",/g, "$& ");
  const lines = Object.entries(properties).map(([name, rule]) => `  ${json(name)}: ${json(rule)}`);
  return `{"type": "object", "properties": {\n${lines.join(",\n")}\n}, "required": ${json(required)}}`;
}

function filled(part) {
  const inputs = part.querySelectorAll("[name]:not([type=radio]):enabled");
  return [...inputs].filter(({ value }) => value.trim());
}

/** A list of names stands for an object with that text in it. */
function readSchema() {
  const text = schemaBox.value.trim();
  if (!NAMES_ONLY.test(text)) return JSON.parse(text);
  const required = [...new Set(text.split(/[,;\n]/).map((name) => name.trim()).filter(Boolean))];
  const properties = Object.fromEntries(required.map((name) => [name, { type: "string" }]));
  return { type: "object", properties, required };
}

/** Puts the mode into words, and what each folded part holds beside its name. */
function describe() {
  const mode = form.elements.mode.value;
  const lack = !hasVerifier && wording.WITHOUT_VERIFIER[mode];
  $("#mode-help").replaceChildren(wording.MODES[mode], lack ? el("span", { className: "unknown" }, lack) : "");
  const options = filled($("#options")).map(({ name, value }) => `${name.replace("_", " ")}: ${value.slice(0, 40)}`);
  $("#settings summary span").textContent = options.join(" · ");
  let [names, problem] = ["", ""];
  try {
    if (schemaBox.value.trim()) names = Object.keys(readSchema().properties ?? {}).join(", ") || "set";
  } catch (error) {
    [names, problem] = ["not valid", `This is not a JSON schema: ${error.message}`];
  }
  schemaBox.setCustomValidity(problem);
  $("#schema summary span").textContent = names;
  if (!problem) say("#schema-problem");
}

for (const value of Object.keys(wording.MODES)) {
  const input = el("input", { type: "radio", name: "mode", value, checked: value === "auto" });
  $("#modes").append(el("label", {}, input, value));
}
describe();
form.addEventListener("input", describe);
form.addEventListener(
  "invalid",
  ({ target }) => {
    // A browser cannot point at a wrong option while the options are folded away.
    target.closest("details").open = true;
    if (target === schemaBox) say("#schema-problem", target.validationMessage);
  },
  true,
);
question.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
