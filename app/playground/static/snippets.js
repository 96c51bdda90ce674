// The request as code that runs as copied, and writes nothing. Users' text is quoted for the
// language that it lands in. A file that is on no disk travels inside the code.

const address = (path) => new URL(path, location).href;
const shell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const base64 = ({ dataUrl }) => dataUrl.slice(dataUrl.lastIndexOf(",") + 1);

export function snippets(language, request) {
  // Two files of one name cannot both be in the folder.
  const isNamed = (file) =>
    file.isOnDisk && request.files.find(({ name }) => name === file.name).dataUrl === file.dataUrl;
  const files = request.files.map((file) => ({ ...file, isOnDisk: isNamed(file) }));
  const names = new Set(files.filter((file) => file.isOnDisk).map((file) => file.name));
  const notes = [
    names.size && `Run it in the folder that holds ${[...names].join(", ")}.`,
    request.hasKey && "It reads the server's key from SHERLOCK_API_KEY, so export that first.",
  ];
  return { code: { curl, python }[language]({ ...request, files }), notes: notes.filter(Boolean) };
}

function curl({ mode, fields, files, hasKey }) {
  const example = files.find((file) => file.source);
  const inline = files.filter((file) => !file.source && !file.isOnDisk);
  const descriptor = (file) => 3 + inline.indexOf(file);
  const upload = (file) => {
    if (file.source) return "image=@-";
    if (!file.isOnDisk) return `image=</dev/fd/${descriptor(file)}`;
    return `image=@"./${file.name.replace(/["\\]/g, "\\$&")}"`;
  };
  const text = (value) => (typeof value === "object" ? JSON.stringify(value) : value);
  const lines = [
    `${example ? `curl -s ${shell(example.source)} |\n` : ""}curl ${shell(address(`v1/sherlock/${mode}`))}`,
    ...(hasKey ? ['-H "Authorization: Bearer ${SHERLOCK_API_KEY:?export your API key first}"'] : []),
    ...files.map((file) => `-F ${shell(upload(file))}`),
    // Unlike -F, this never reads a leading @ or < as a file's name.
    ...Object.entries(fields).map(([name, value]) => `--form-string ${shell(`${name}=${text(value)}`)}`),
    ...inline.map((file) => `${descriptor(file)}<<'END_OF_FILE'`),
  ];
  const contents = inline.flatMap((file) => [base64(file).replace(/.{100}(?=.)/g, "$&\n"), "END_OF_FILE"]);
  return [lines.join(" \\\n  "), ...contents].join("\n");
}

function python({ mode, fields: { question, json_schema: schema, ...options }, files, hasKey }) {
  const imports = [
    files.some((file) => file.isOnDisk || file.source) && "import base64",
    hasKey && "import os",
    files.some((file) => file.isOnDisk) && "from pathlib import Path",
    files.some((file) => file.source) && "from urllib.request import urlopen",
    "from openai import OpenAI",
  ];
  const key = hasKey ? 'os.environ["SHERLOCK_API_KEY"]' : '"none"';
  const reads = files.map((file, place) => {
    const bytes = file.source ? `urlopen(${literal(file.source)}).read()` : `Path(${literal(file.name)}).read_bytes()`;
    const isInline = !file.source && !file.isOnDisk;
    return `file${place + 1} = ${isInline ? `"${base64(file)}"` : `base64.b64encode(${bytes}).decode()`}`;
  });
  const content = files.map(({ type }, place) => {
    const url = `${literal(`data:${type || "image/png"};base64,`)} + file${place + 1}`;
    return `        {"type": "image_url", "image_url": {"url": ${url}}},`;
  });
  const format = { type: "json_schema", json_schema: { name: "answer", schema } };
  return [
    ...imports.filter(Boolean),
    "",
    `client = OpenAI(base_url=${literal(address("v1"))}, api_key=${key})`,
    ...reads,
    "reply = client.chat.completions.create(",
    `    model=${literal(mode === "auto" ? "sherlock" : `sherlock-${mode}`)},`,
    '    messages=[{"role": "user", "content": [',
    ...content,
    `        {"type": "text", "text": ${literal(question)}},`,
    "    ]}],",
    ...(schema ? [`    response_format=${literal(format)},`] : []),
    ...(Object.keys(options).length ? [`    extra_body=${literal({ sherlock: options })},`] : []),
    ")",
    'print(reply.choices[0].message.content, reply.sherlock["outcome"], sep="\\n")',
  ].join("\n");
}

/** A JSON value as Python writes it. */
function literal(value) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value).map((pair) => pair.map(literal).join(": ")).join(", ")}}`;
}
