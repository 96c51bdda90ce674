// The request as code. Users' text is quoted for the language that it lands in.

const address = (path) => new URL(path, location).href;
const shell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const python = (value) => JSON.stringify(value);

export const snippets = {
  curl({ mode, fields, images, hasKey }) {
    const downloads = images.filter((image) => image.source);
    const lines = [
      `curl ${shell(address(`v1/sherlock/${mode}`))}`,
      ...(hasKey ? ['-H "Authorization: Bearer $SHERLOCK_API_KEY"'] : []),
      ...images.map(({ name }) => `-F ${shell(`image=@"${name.replace(/["\\]/g, "\\$&")}"`)}`),
      // Unlike -F, this never reads a leading @ or < as a file's name.
      ...Object.entries(fields).map(([name, value]) => `--form-string ${shell(`${name}=${value}`)}`),
    ];
    return [...downloads.map(({ source }) => `curl -sO ${shell(source)}`), lines.join(" \\\n  ")]
      .join("\n");
  },

  python({ mode, fields: { question, ...options }, images, hasKey }) {
    const imports = [
      images.length && "import base64",
      hasKey && "import os",
      images.some((image) => !image.source) && "from pathlib import Path",
      images.some((image) => image.source) && "from urllib.request import urlopen",
      "from openai import OpenAI",
    ];
    const key = hasKey ? 'os.environ["SHERLOCK_API_KEY"]' : '"none"';
    const reads = images.map(({ name, source }, place) => {
      const bytes = source ? `urlopen(${python(source)}).read()` : `Path(${python(name)}).read_bytes()`;
      return `image${place + 1} = base64.b64encode(${bytes}).decode()`;
    });
    const content = images.map(({ type }, place) => {
      const url = `${python(`data:${type || "image/png"};base64,`)} + image${place + 1}`;
      return `        {"type": "image_url", "image_url": {"url": ${url}}},`;
    });
    return [
      ...imports.filter(Boolean),
      "",
      `client = OpenAI(base_url=${python(address("v1"))}, api_key=${key})`,
      ...reads,
      "reply = client.chat.completions.create(",
      `    model=${python(mode === "auto" ? "sherlock" : `sherlock-${mode}`)},`,
      '    messages=[{"role": "user", "content": [',
      ...content,
      `        {"type": "text", "text": ${python(question ?? "")}},`,
      "    ]}],",
      ...(Object.keys(options).length ? [`    extra_body={"sherlock": ${python(options)}},`] : []),
      ")",
      "print(reply.choices[0].message.content)",
    ].join("\n");
  },
};
