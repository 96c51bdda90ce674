export const $ = (selector) => document.querySelector(selector);

/** The only way that the page makes elements. Strings always become text, never markup. */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const quiet = (text, tag = "span") => text && el(tag, { className: "quiet" }, text);
export const definition = (name, value) => el("div", {}, el("dt", {}, name), el("dd", {}, value));

/** Shows what went wrong beside its cause, or with no message clears it. */
export function say(selector, message = "") {
  Object.assign($(selector), { textContent: message, hidden: !message });
  if (message) $(selector).scrollIntoView({ block: "nearest" });
}

export const complain = (message) => say("#problem", message);

/** Calls `receive` with the picked files. The same file may be picked twice running. */
export function onPick(button, input, receive) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) receive(files);
  });
}
