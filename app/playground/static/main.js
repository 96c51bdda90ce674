// Wires the form to the gateway and to the run.

import { apiKey, getJson, KeyRefused, streamRun } from "./api.js";
import { $, complain, onPick, say } from "./dom.js";
import { files, picturesOf, readFiles, refreshFiles, setFiles } from "./files.js";
import { dropDraft, form, offerExamples, readForm, setVerifier } from "./form.js";
import * as runView from "./run.js";
import { snippets } from "./snippets.js";
import { openTraces } from "./traces.js";
import { wording } from "./wording.js";

let running = null;
let needsKey = false;

async function ask() {
  const { mode, fields } = readForm();
  if (!fields.question && !files.length) return form.elements.question.focus();
  cancel();
  const run = (running = new AbortController());
  complain();
  $("#stored").hidden = true;
  $("#cancel").hidden = false;
  try {
    const asked = await readFiles();
    if (run !== running) return;
    runView.begin(fields.question, picturesOf(asked));
    $("#output").scrollIntoView({ block: "nearest" });
    const body = { ...fields, images: asked.map((file) => file.dataUrl) };
    for await (const [type, data] of streamRun(mode, body, run.signal)) {
      if (run === running) await runView.observe(type, data);
    }
    if (run === running) $("#outcome").scrollIntoView({ block: "start" });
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
  if (document.activeElement === $("#cancel")) $("#ask").focus({ preventScroll: true });
  $("#cancel").hidden = true;
}

function cancel() {
  if (!running) return;
  stop();
  runView.abandon("Cancelled");
}

function report(error) {
  complain(error.message);
  if (!(error instanceof KeyRefused)) return;
  needsKey = true;
  askForKey(error.message);
}

function askForKey(problem) {
  $("#key-dialog").showModal();
  say("#key-problem", problem);
  $("#key-dialog input").select();
}

/** The server may have been restarted with other models since the last time. */
async function meetServer() {
  const ids = (await getJson("v1/models")).data.map((model) => model.id);
  setVerifier(ids.includes("sherlock-critique"));
  const isMode = (id) => id === "sherlock" || id.replace("sherlock-", "") in wording.MODES;
  $("#model").textContent = ids.find((id) => !isMode(id)) ?? "";
  if (files.some((file) => file.problem)) refreshFiles();
}

async function useKey(event) {
  event.preventDefault();
  apiKey.set(event.target.elements.key.value);
  try {
    await meetServer();
    complain();
    $("#key-dialog").close();
  } catch (error) {
    askForKey(error.message);
  }
}

function receive(received, isOnDisk) {
  if (!received.length) return;
  if (/\.jsonl?$/i.test(received[0].name)) return openStored(received);
  if (files.length) dropDraft();
  setFiles(received, { isOnDisk });
}

function openStored([file]) {
  cancel();
  openTraces(file).catch(() => complain(`${file.name} could not be read.`));
}

async function copyCode(language) {
  if (!form.reportValidity()) return;
  const hasKey = needsKey || Boolean(apiKey.get());
  const { code, notes } = snippets(language, { ...readForm(), files: await readFiles(), hasKey });
  $("#code").textContent = code;
  $("#code-notes").textContent = notes.join(" ");
  $("#code-title").textContent = "Copy the selected code";
  $("#code-dialog").showModal();
  try {
    await navigator.clipboard.writeText(code);
    $("#code-title").textContent = "Copied";
  } catch {
    // Browsers lend the clipboard only to https and localhost.
    getSelection().selectAllChildren($("#code"));
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  ask();
});
// Nobody asked for these two, so their failure can wait until a question is.
$("#modes").addEventListener("click", () => meetServer().catch(() => {}));
addEventListener("focus", () => meetServer().catch(() => {}));
$("#images").addEventListener("click", () => files.length || dropDraft());
$("#cancel").addEventListener("click", cancel);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !$("dialog[open]")) cancel();
});
addEventListener("paste", ({ clipboardData, target }) => {
  // Office programs put a picture of any copied text on the clipboard, beside the text.
  const isTyping = target instanceof HTMLTextAreaElement && clipboardData.getData("text/plain");
  if (!isTyping) receive([...clipboardData.files], false);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    const { types, files: dropped } = event.dataTransfer;
    if (!types.includes("Files")) return;
    event.preventDefault();
    $("#picker").classList.toggle("over", type === "dragover");
    // An image that is dragged from another page comes with its address, and is on no disk.
    if (type === "drop") receive([...dropped], !types.includes("text/uri-list"));
  });
}
onPick($("#open-trace"), $("#trace-file"), openStored);
$("#open-key").addEventListener("click", () => askForKey());
$("#key-dialog input").value = apiKey.get();
$("#key-dialog form").addEventListener("submit", useKey);
$("#close-key").addEventListener("click", () => $("#key-dialog").close());
for (const button of document.querySelectorAll("[data-code]")) {
  button.addEventListener("click", () => copyCode(button.dataset.code));
}
Promise.all([offerExamples(), meetServer()]).catch(report);
