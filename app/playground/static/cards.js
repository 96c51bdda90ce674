// An attempt as an element, with its findings and its review under it.

import { definition, el, quiet } from "./dom.js";
import { marksOf } from "./places.js";
import { parts, wordDiff } from "./text.js";
import { wording } from "./wording.js";

const MOST_UNFOLDED = 3;
const badge = (text, tone = "") => text && el("span", { className: `badge ${tone}` }, text);

/** `place` makes an element of a mark. */
export function attemptCard(attempt, index, { draft, view, isChosen, place }) {
  const isRepeat = !attempt.live && draft?.text === attempt.text;
  const heading = el(
    "div",
    { className: "heading" },
    el("h3", {}, attemptName(attempt, index)),
    quiet(attempt.fresh ? wording.NOTES.fresh : attempt.kind !== "sample" && wording.KINDS[attempt.kind]),
    badge(attempt.view),
    badge(isRepeat && `${wording.NOTES.repeated} ${draft.round}`),
    attempt.error ? badge(wording.NOTES.failed, "no") : badge(wording.FINISH_REASONS[attempt.finish_reason], "unknown"),
    badge(isChosen && "chosen", "chosen"),
    cost(attempt),
  );
  const body =
    view === "raw"
      ? el("pre", {}, attempt.text)
      : sectionList(attempt, view === "changes" && !attempt.error ? draft : null);
  const waiting = attempt.live && !attempt.text && quiet("Reading the request…", "p");
  const findings = (attempt.findings ?? []).filter(({ checker }) => checker !== "verifier");
  const card = el(
    "li",
    {},
    heading,
    waiting || body,
    attempt.error && el("aside", { className: "review no" }, el("p", {}, attempt.error)),
    findingNotes(findings, place),
    attempt.review && reviewNote(attempt.review),
  );
  card.classList.toggle("live", Boolean(attempt.live || attempt.review?.live));
  card.classList.toggle("chosen", isChosen);
  return card;
}

export function attemptName({ kind, round, part }, index) {
  const name = wording.NAMES[kind] ?? (kind === "sample" ? `Sample ${index + 1}` : `Round ${round}`);
  return part ? `${part[0].toUpperCase()}${part.slice(1)}, ${name.toLowerCase()}` : name;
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
  const verdict = review.error ? "The review failed" : wording.VERDICTS[review.verdict];
  return el(
    "aside",
    { className: `review ${review.verdict}` },
    el("div", { className: "heading" }, el("h4", {}, review.live ? "Reviewing…" : verdict), cost(review)),
    el("p", {}, review.error ?? review.critique),
  );
}

/** Among many findings, only the objections are shown at first. */
function findingNotes(findings, place) {
  const notes = (some) => some.map((finding) => findingNote(finding, place));
  const rest = findings.filter(({ verdict, failed }) => verdict !== "no" && !failed);
  if (rest.length <= MOST_UNFOLDED) return notes(findings);
  const summary = el("summary", {}, `${rest.length} findings with no objection`);
  const folded = el("details", { ontoggle: () => folded.children.length === 1 && folded.append(...notes(rest)) }, summary);
  return [...notes(findings.filter((finding) => !rest.includes(finding))), folded];
}

function findingNote(finding, place) {
  const { checker, verdict, note, field, failed } = finding;
  const title = `The ${checker} checker ${failed ? wording.NOTES.failed : wording.FINDINGS[verdict]}`;
  return el(
    "aside",
    { className: `review finding ${verdict}` },
    el("div", {}, el("h4", {}, title, field && ` (${field})`), note && el("p", {}, note)),
    marksOf(finding).slice(0, 1).map(place),
  );
}

function cost({ usage, seconds }) {
  const count = usage?.completion_tokens;
  if (!count) return null;
  const tokens = `${count.toLocaleString("en")} token${count === 1 ? "" : "s"}`;
  return el("span", { className: "quiet cost" }, `${tokens} · ${seconds.toFixed(1)} s`);
}
