// Attempts, reviews and results as elements.

import { el } from "./dom.js";
import { parts, wordDiff } from "./text.js";
import { wording } from "./wording.js";

const number = (value) => value.toLocaleString("en");
const badge = (text, tone = "") => text && el("span", { className: `badge ${tone}` }, text);
const quiet = (text, tag = "span") => text && el(tag, { className: "quiet" }, text);

export function attemptCard(attempt, index, { draft, view, isChosen }) {
  const heading = el(
    "div",
    { className: "heading" },
    el("h3", {}, attemptName(attempt, index)),
    quiet(attempt.kind !== "sample" && wording.KINDS[attempt.kind]),
    badge(attempt.view),
    badge(attempt.fresh && wording.NOTES.fresh),
    badge(!attempt.live && draft?.text === attempt.text && "unchanged"),
    badge(wording.FINISH_REASONS[attempt.finish_reason], "unknown"),
    badge(isChosen && "chosen", "chosen"),
    cost(attempt),
  );
  const body =
    view === "raw"
      ? el("pre", {}, attempt.text)
      : sectionList(attempt, view === "changes" ? draft : null);
  const waiting = attempt.live && !attempt.text && quiet("Reading the request…", "p");
  const findings = (attempt.findings ?? []).filter(({ checker }) => checker !== "verifier");
  const card = el("li", {}, heading, waiting || body, findings.map(findingNote), attempt.review && reviewNote(attempt.review));
  card.classList.toggle("live", Boolean(attempt.live || attempt.review?.live));
  card.classList.toggle("chosen", isChosen);
  return card;
}

export function resultSummary(trace) {
  const [chosen, last] = [trace.attempts[trace.chosen], trace.attempts.at(-1)];
  const isSingle = trace.attempts.length === 1 && trace.stop_reason === "max_rounds";
  const why = isSingle ? wording.NOTES.single : wording.STOP_REASONS[trace.stop_reason];
  const isGuarded =
    last.kind === "correction" && last.finish_reason === "stop" && last.answer &&
    last.answer !== chosen.answer;
  const { prompt_tokens, completion_tokens } = trace.usage;
  const facts = [
    ["Mode", trace.mode],
    ["Chosen", attemptName(chosen, trace.chosen)],
    trace.confidence != null && ["Confidence", `${Math.round(100 * trace.confidence)}%`],
    trace.tally && ["Votes", trace.tally.map(({ votes }) => votes).join(" to ")],
    ["Tokens", `${number(prompt_tokens)} read, ${number(completion_tokens)} written`],
    ["Time", `${trace.seconds.toFixed(1)} s`],
  ];
  return [
    el(
      "div",
      { className: "heading" },
      el("p", { id: "answer", className: trace.answer.length > 120 ? "long" : "" }, trace.answer),
      badge(trace.verified && "verified", "yes"),
      badge(!trace.verified && chosen.review?.verdict === "no" && "not verified", "no"),
      badge(wording.FINISH_REASONS[chosen.finish_reason], "unknown"),
    ),
    el(
      "p",
      { id: "why" },
      trace.outcome && el("strong", {}, `${wording.OUTCOMES[trace.outcome]} `),
      `Stopped because ${why ?? "of another rule"} (`,
      el("code", {}, trace.stop_reason),
      "). ",
      isGuarded && wording.NOTES.guarded,
    ),
    el("dl", {}, facts.filter(Boolean).map(([name, value]) => definition(name, value))),
  ];
}

function attemptName({ kind, round }, index) {
  if (kind === "second_opinion") return "Second opinion";
  return kind === "sample" ? `Sample ${index + 1}` : `Round ${round}`;
}

function sectionList(attempt, draft) {
  const before = new Map(draft ? parts(draft) : []);
  const dropped = attempt.live ? [] : [...before.keys()].map((name) => [name, ""]);
  const rows = [...new Map([...dropped, ...parts(attempt)])].map(([name, text], place, all) => {
    const isBeingWritten = attempt.live && place === all.length - 1;
    const words = draft && !isBeingWritten ? marked(before.get(name) ?? "", text) : text;
    return name ? definition(name, words) : el("div", {}, el("dd", {}, words));
  });
  return el("dl", { className: "sections" }, rows);
}

function marked(oldText, newText) {
  return wordDiff(oldText, newText).flatMap(([change, text]) => {
    if (change === "same") return text;
    const words = text.trimEnd();
    return [el(change, {}, words), change === "ins" && text.slice(words.length)];
  });
}

function reviewNote(review) {
  const title = review.live ? "Reviewing…" : wording.VERDICTS[review.verdict];
  return el(
    "aside",
    { className: `review ${review.verdict}` },
    el("div", { className: "heading" }, el("h4", {}, title), cost(review)),
    el("p", {}, review.error ? `The review failed: ${review.error}` : review.critique),
  );
}

function findingNote({ checker, verdict, note }) {
  return el(
    "aside",
    { className: `review finding ${verdict}` },
    el("h4", {}, `Checker ${checker} ${wording.FINDINGS[verdict]}`),
    note && el("p", {}, note),
  );
}

function definition(name, value) {
  return el("div", {}, el("dt", {}, name), el("dd", {}, value));
}

function cost({ usage, seconds }) {
  const count = usage?.completion_tokens;
  const text = count && `${number(count)} token${count === 1 ? "" : "s"} · ${seconds.toFixed(1)} s`;
  return text && el("span", { className: "quiet cost" }, text);
}
