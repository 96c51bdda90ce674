export const $ = (selector) => document.querySelector(selector);

/** The only way that the page makes elements. Strings always become text, never markup. */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Shows what went wrong, or with no message clears it. */
export function complain(message = "") {
  Object.assign($("#problem"), { textContent: message, hidden: !message });
  if (message) $("#problem").scrollIntoView({ block: "nearest" });
}

/** Calls `receive` with the picked files. The same file may be picked twice running. */
export function onPick(button, input, receive) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) receive(files);
  });
}
