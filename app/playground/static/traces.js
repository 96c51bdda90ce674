// Opens what `ask --json` printed, or the JSONL file of a `batch` or an `eval`.

import { $, complain, el } from "./dom.js";
import { files, picturesOf } from "./files.js";
import * as runView from "./run.js";

const FORMAT_VERSION = 1;
let shown = null;
const isResult = (value) => value?.object === "sherlock.result";

export async function openTraces(file) {
  const { rows, unreadable } = readRows(await file.text());
  if (!rows.length) {
    return complain(`${file.name} holds no trace. Open the output of ask --json, batch or eval.`);
  }
  const skipped = unreadable ? `; ${unreadable} unreadable` : "";
  const list = $("#stored select");
  list.replaceChildren();
  for (const [place, row] of rows.entries()) list.append(el("option", {}, describe(row, place)));
  list.onchange = () => showRow(rows[list.selectedIndex]);
  list.hidden = rows.length === 1;
  const count = `${rows.length} ${rows.length === 1 ? "trace" : "rows"}`;
  $("#stored span").textContent = `${file.name} (${count}${skipped}). Traces hold no images: add yours to see the boxes.`;
  $("#stored").hidden = false;
  showRow(rows[0]);
  $("#stored").scrollIntoView({ block: "nearest" });
}

/** A run that was killed may have left half a line, which must not hide the rest. */
function readRows(text) {
  const whole = parse(text);
  const values = whole ? [whole].flat() : text.split(/[\r\n]/).filter((line) => line.trim()).map(parse);
  const rows = values
    .map((row) => ({ ...row, trace: [row, ...Object.values(row ?? {})].find(isResult) }))
    .filter((row) => row.trace || (row.id && typeof row.error === "string"));
  // A resumed run tries a failed row again, and the later line replaces the earlier.
  const latest = new Map(rows.map((row) => [JSON.stringify([row.arm, row.id]), row]));
  return { rows: [...latest.values()], unreadable: values.length - rows.length };
}

function parse(json) {
  try {
    return JSON.parse(json);
  } catch {
    return null;
  }
}

function describe({ id, arm, score, trace }, place) {
  const mark = typeof score === "number" && ({ 0: "wrong", 1: "right" }[score] ?? `score ${score}`);
  const name = /^sherlock-[0-9a-f]{32}$/.test(id) ? place + 1 : id; // Such an id tells nothing.
  const words = trace ? [mark, trace.question] : ["failed"];
  return [name, arm, ...words].filter(Boolean).join(" · ").slice(0, 140);
}

async function showRow(row, pictures = []) {
  const { trace, error, gold } = (shown = row);
  runView.clear();
  if (!trace) return complain(`This row failed: ${error}`);
  if (trace.format_version !== FORMAT_VERSION) {
    return complain(`This trace has format version ${trace.format_version}, which is unknown here.`);
  }
  complain();
  try {
    await runView.show(trace, gold, pictures);
  } catch {
    runView.clear();
    complain("This trace is damaged: some of its fields are missing.");
  }
}

// Only files that arrive after a row is opened are taken for its own: any page would fit another's.
addEventListener("pictures", async () => {
  const [row, pictures] = [shown, await picturesOf(files)];
  const sizes = (images) => String(images?.map(({ size }) => size));
  const isOpen = row?.trace && row === shown && !$("#stored").hidden;
  if (isOpen && pictures.length && sizes(pictures) === sizes(row.trace.images)) showRow(row, pictures);
});
