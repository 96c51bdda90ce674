// The run on show: fed by live events, or set at once from a stored trace.

import { Refused, sendJson } from "./api.js";
import { attemptCard } from "./cards.js";
import { $, el } from "./dom.js";
import { place, viewer } from "./places.js";
import { evidenceOf, resultCard } from "./result.js";
import { wording } from "./wording.js";

let attempts = [];
let trace = null;
let pictures = [];
let imageNames = [];
let drawing = null;
let evidence = null;
let clock = null;
let frame = null;
const changed = new Set();

/** `promised` are the pictures of the request's files, which the server may still be drawing. */
export function begin(question, promised) {
  reset(question);
  const own = attempts;
  drawing = promised.then((drawn) => {
    if (own === attempts) pictures = drawn;
  });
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
  else if (type === "attempt_finished") attempts[index] = { ...event.attempt, part: attempt.part };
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
  attempts = [...attempts]; // A story that is still on its way then finds another run.
  for (const attempt of attempts) {
    if (attempt.live) attempt.finish_reason = "cancelled";
    if (attempt.review?.live) attempt.review = null;
  }
  setStatus("abandoned", el("p", { className: "state" }, reason));
  $("#run").hidden = !attempts.length && reason !== "Cancelled";
  drawAll();
}

export function show(stored, expected, itsPictures) {
  reset(expected ? `${stored.question}\nExpected: ${expected}` : stored.question);
  pictures = itsPictures;
  return finish(stored);
}

export function clear() {
  reset("");
  $("#run").hidden = true;
}

function reset(question) {
  [attempts, pictures, imageNames, trace, drawing, evidence] = [[], [], [], null, null, null];
  setStatus("abandoned");
  changed.clear();
  $("#rounds").replaceChildren();
  $("#asked").textContent = question;
  $("#welcome").hidden = $("#save-trace").hidden = true;
  $("#run").hidden = false;
}

async function finish(result) {
  const own = attempts;
  const [story] = await Promise.all([storyOf(result), drawing]);
  if (own !== attempts) return;
  trace = result;
  const isChosen = trace.attempts[trace.chosen].kind === "second_opinion";
  imageNames = story.images;
  const named = trace.attempts.map((each, at) => ({ ...each, part: own[at]?.part ?? story.parts[at] }));
  attempts = [...named, !isChosen && trace.second_opinion].filter(Boolean);
  evidence = viewer(evidenceOf(trace), pictures);
  setStatus("answered", ...resultCard(trace, story, { evidence: evidence.element, place: placeOf }));
  $("#save-trace").hidden = false;
  drawAll();
}

/** An answer is still shown if the server goes away before it has told its story. */
function storyOf(result) {
  return sendJson("story", result).catch((error) => {
    if (error instanceof Refused && !drawing) throw error;
    const remarks = [{ verdict: "unknown", text: `The details are missing. ${error.message}` }];
    return { headline: wording.OUTCOMES[result.outcome], remarks, fields: [], images: [], parts: [] };
  });
}

function setStatus(state, ...content) {
  if (state !== "working") clearInterval(clock);
  $("#run").dataset.state = state;
  $("#result").replaceChildren(...content);
}

function placeOf(mark) {
  return place(mark, pictures, imageNames, () => {
    evidence?.show(mark);
    evidence?.element.scrollIntoView({ block: "nearest" });
  });
}

function card(index) {
  const attempt = attempts[index];
  return attemptCard(attempt, index, {
    draft: attempt.kind === "correction" && (!attempt.fresh || attempt.rewrote) ? attempts[index - 1] : null,
    view: $("#views :checked").value,
    isChosen: index === trace?.chosen,
    place: placeOf,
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
