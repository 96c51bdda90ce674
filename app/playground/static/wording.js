// The same words as the command line's: see app/wording.py.

export const wording = await (await fetch("playground/wording.json")).json();
