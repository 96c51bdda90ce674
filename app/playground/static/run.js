// The run on show: fed by live events, or set at once from a stored trace.

import { attemptCard, resultSummary } from "./cards.js";
import { $, el } from "./dom.js";

let attempts = [];
let trace = null;
let clock = null;
let frame = null;
const changed = new Set();

export function begin(question) {
  reset(question);
  const started = performance.now();
  const tick = () => {
    $("#clock").textContent = `${Math.floor((performance.now() - started) / 1000)} s`;
  };
  tick();
  clock = setInterval(tick, 250);
  setStatus("working", el("p", { className: "state" }, "Working…"));
}

export function observe(type, event) {
  if (type === "result") return finish(event);
  const { index } = event;
  const attempt = attempts[index];
  if (type === "attempt_started") attempts[index] = { ...event, text: "", live: true };
  else if (type === "attempt_finished") attempts[index] = event.attempt;
  else if (type === "review") attempt.review = event.review;
  else if (type === "finding") attempt.findings.push(event.finding);
  else if (type !== "text") return;
  else if (event.source === "attempt") attempt.text += event.text;
  else (attempt.review ??= { critique: "", verdict: "", live: true }).critique += event.text;
  changed.add(index);
  frame ??= requestAnimationFrame(drawAndFollow);
}

/** Ends a run that has no result. What was written so far stays. */
export function abandon(reason) {
  for (const attempt of attempts) {
    if (attempt.live) attempt.finish_reason = "cancelled";
    if (attempt.review?.live) attempt.review = null;
  }
  setStatus("abandoned", el("p", { className: "state" }, reason));
  $("#run").hidden = !attempts.length && reason !== "Cancelled";
  drawAll();
}

export function show(stored, expected) {
  reset(expected ? `${stored.question}\nExpected: ${expected}` : stored.question);
  finish(stored);
}

export function clear() {
  reset("");
  $("#run").hidden = true;
}

function reset(question) {
  [attempts, trace] = [[], null];
  changed.clear();
  $("#rounds").replaceChildren();
  $("#asked").textContent = question;
  $("#welcome").hidden = $("#save-trace").hidden = true;
  $("#run").hidden = false;
}

function finish(result) {
  trace = result;
  const isChosen = trace.attempts[trace.chosen].kind === "second_opinion";
  attempts = [...trace.attempts, !isChosen && trace.second_opinion].filter(Boolean);
  setStatus("answered", ...resultSummary(trace));
  $("#save-trace").hidden = false;
  drawAll();
}

function setStatus(state, ...content) {
  if (state !== "working") clearInterval(clock);
  $("#run").dataset.state = state;
  $("#result").replaceChildren(...content);
}

function card(index) {
  const attempt = attempts[index];
  return attemptCard(attempt, index, {
    draft: attempt.kind === "correction" && !attempt.fresh ? attempts[index - 1] : null,
    view: $("#views :checked").value,
    isChosen: index === trace?.chosen,
  });
}

function drawAll() {
  changed.clear();
  $("#rounds").replaceChildren(...attempts.map((_, index) => card(index)));
}

/** Keeps the newest text in view, unless the reader has scrolled away from it. */
function drawAndFollow() {
  frame = null;
  const wasAtEnd = changed.size && $("#end").getBoundingClientRect().top < innerHeight + 8;
  for (const index of changed) {
    const shown = $("#rounds").children[index];
    if (shown) shown.replaceWith(card(index));
    else $("#rounds").append(card(index));
  }
  changed.clear();
  if (wasAtEnd) $("#end").scrollIntoView({ block: "nearest" });
}

$("#views").addEventListener("change", drawAll);
$("#save-trace").addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([JSON.stringify(trace, null, 2)]));
  el("a", { href, download: `${trace.id}.json` }).click();
  URL.revokeObjectURL(href);
});
