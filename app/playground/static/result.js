// The result card: what happened, the answer, and the evidence. The server words the story.

import { attemptName } from "./cards.js";
import { definition, el, quiet } from "./dom.js";
import { marksOf } from "./places.js";

const TONES = { corrected: "fixed", supported: "yes", disputed: "no", unchecked: "unknown" };
const number = (value) => value.toLocaleString("en");

/** The places that bear on the returned answer, those that need a look first. */
export function evidenceOf(trace) {
  const marks = trace.fields
    ? Object.keys(trace.fields).flatMap((pointer) => fieldMarks(trace, pointer))
    : (trace.attempts[trace.chosen].findings ?? []).flatMap(marksOf);
  const urgency = ({ tone }) => ["fixed", "no"].indexOf(tone);
  return marks.sort((one, other) => urgency(other) - urgency(one));
}

export function resultCard(trace, story, { evidence, place }) {
  const { prompt_tokens, completion_tokens } = trace.usage;
  const chosen = { ...trace.attempts[trace.chosen], part: story.parts[trace.chosen] };
  const chance = story.fields.length > 1 ? "Chance that all are right" : "Confidence";
  const facts = [
    ["Mode", trace.mode],
    ["Chosen", attemptName(chosen, trace.chosen)],
    trace.confidence != null && [chance, `${Math.round(100 * trace.confidence)}%`],
    ["Tokens", `${number(prompt_tokens)} read, ${number(completion_tokens)} written`],
    ["Time", `${trace.seconds.toFixed(1)} s`],
  ];
  const answer = el("p", { id: "answer" }, trace.answer);
  answer.classList.toggle("long", trace.answer.length > 120);
  const remarks = story.remarks.map(({ verdict, text }) => el("li", { className: verdict }, text));
  const hasFields = story.fields.length > 0;
  return [
    el("p", { id: "headline", className: TONES[trace.outcome] ?? "unknown" }, story.headline),
    !hasFields && answer,
    remarks.length && el("ul", { id: "remarks" }, remarks),
    hasFields && fieldTable(trace, story.fields, place),
    trace.tally && tally(trace.tally),
    evidence,
    hasFields && el("details", { id: "json" }, el("summary", {}, "The answer as JSON"), answer),
    el(
      "footer",
      {},
      el("dl", {}, facts.filter(Boolean).map(([name, value]) => definition(name, value))),
      el("p", { id: "why", className: "quiet" }, story.stop),
    ),
  ].filter(Boolean);
}

/** Where the value is printed, or else the nearest text. */
function fieldMarks({ fields, attempts, chosen }, pointer) {
  const { regions, outcome } = fields[pointer];
  if (!regions.length) return attempts[chosen].findings.filter(({ field }) => field === pointer).flatMap(marksOf);
  return regions.map((region) => ({ ...region, tone: TONES[outcome], label: pointer.slice(1) }));
}

function fieldTable(trace, rows, place) {
  const hasConfidence = rows.some((row) => row.confidence);
  const columns = ["Field", "Value", "Outcome", hasConfidence && "Confidence", "Place"];
  const lines = rows.map(({ pointer, name, value, outcome, origin, confidence }) => {
    const [mark] = fieldMarks(trace, pointer);
    const tone = TONES[trace.fields[pointer].outcome];
    return el(
      "tr",
      {},
      el("th", { scope: "row" }, name),
      el("td", { className: "value" }, value),
      el("td", { className: `outcome ${tone}` }, `${outcome} `, origin && el("small", {}, origin)),
      hasConfidence && el("td", { className: "confidence" }, confidence),
      el("td", { className: "where" }, mark ? place(mark) : quiet("none")),
    );
  });
  const heads = columns.filter(Boolean).map((name) => el("th", { scope: "col" }, name));
  return el("table", { id: "fields" }, el("thead", {}, el("tr", {}, heads)), el("tbody", {}, lines));
}

function tally(groups) {
  const max = groups.reduce((sum, { votes }) => sum + votes, 0);
  const rows = groups.map(({ answer, votes }) =>
    el(
      "li",
      {},
      el("progress", { max, value: votes, ariaHidden: true }),
      el("b", {}, `${votes} vote${votes === 1 ? "" : "s"}`),
      el("span", { title: answer }, answer),
    ),
  );
  return el("ol", { id: "tally", ariaLabel: "Votes" }, rows);
}
