// A response's sections, and what changed between two texts.

const TAG = /<(\/?(?:SUMMARY|CAPTION|REASONING|CONCLUSION))>/;
const MOST_COMPARISONS = 25_000_000;

/** `[name, text]` pairs. Text before the first tag has no name. */
export function parts(attempt) {
  const text = attempt.live ? attempt.text.replace(/<\/?[A-Z]*$/, "") : attempt.text;
  const [leadIn, ...rest] = text.split(TAG);
  // The server reads the sections of a finished attempt. Until then, a rough reading will do.
  const sections = attempt.live ? {} : attempt.sections;
  for (let at = 0; attempt.live && at < rest.length; at += 2) {
    if (!rest[at].startsWith("/")) sections[rest[at].toLowerCase()] ??= rest[at + 1].trim();
  }
  return [...(leadIn.trim() ? [["", leadIn.trim()]] : []), ...Object.entries(sections)];
}

/** `[change, text]` runs, where `change` is "same", "del" or "ins". Spacing is not a change. */
export function wordDiff(oldText, newText) {
  const [before, after] = [oldText, newText].map((text) => text.match(/\S+\s*/g) ?? []);
  const runs = [];
  let [from, to] = [0, 0];
  const add = (change, words) => {
    if (!words.length) return;
    if (runs.at(-1)?.[0] === change) runs.at(-1)[1] += words.join("");
    else runs.push([change, words.join("")]);
  };
  for (const [i, j] of [...commonWords(before, after), [before.length, after.length]]) {
    add("del", before.slice(from, i));
    add("ins", after.slice(to, j));
    add("same", after.slice(j, j + 1));
    [from, to] = [i + 1, j + 1];
  }
  return runs;
}

/** The places, in each list, of a longest common subsequence. */
function commonWords(before, after) {
  const [a, b] = [before, after].map((words) => words.map((word) => word.trimEnd()));
  const pairs = [];
  let start = 0;
  for (; start < a.length && a[start] === b[start]; start++) pairs.push([start, start]);
  if ((a.length - start) * (b.length - start) > MOST_COMPARISONS) return pairs;
  const width = b.length - start + 1;
  const lengths = new Uint16Array((a.length - start + 1) * width);
  const cell = (i, j) => (i - start) * width + j - start;
  for (let i = a.length - 1; i >= start; i--) {
    for (let j = b.length - 1; j >= start; j--) {
      lengths[cell(i, j)] =
        a[i] === b[j]
          ? lengths[cell(i + 1, j + 1)] + 1
          : Math.max(lengths[cell(i + 1, j)], lengths[cell(i, j + 1)]);
    }
  }
  for (let i = start, j = start; i < a.length && j < b.length; ) {
    if (a[i] === b[j]) pairs.push([i++, j++]);
    else if (lengths[cell(i + 1, j)] >= lengths[cell(i, j + 1)]) i++;
    else j++;
  }
  return pairs;
}
