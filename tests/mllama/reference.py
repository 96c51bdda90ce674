"""Run by a Python with transformers 4.45.2: what that makes of each conversation in a file."""

import base64
import io
import json
import sys
from pathlib import Path

import torch
import transformers
from PIL import Image

assert transformers.__version__ == "4.45.2"
folder, cases, output = sys.argv[1:]
processor = transformers.MllamaProcessor.from_pretrained(folder)
model = transformers.MllamaForConditionalGeneration.from_pretrained(folder)

results = {}
for name, case in json.loads(Path(cases).read_text()).items():
    images = [Image.open(io.BytesIO(base64.b64decode(each))) for each in case["images"]]
    text = processor.apply_chat_template(case["messages"], add_generation_prompt=True)
    inputs = processor(images=images or None, text=text, return_tensors="pt")
    inputs.pop("token_type_ids", None)
    written = model.generate(
        **inputs,
        do_sample=False,
        max_new_tokens=case["tokens"],
        output_logits=True,
        return_dict_in_generate=True,
    )
    prompt = inputs["input_ids"][0].tolist()
    results[name] = {
        "prompt": prompt,
        "tokens": written.sequences[0, len(prompt) :].tolist(),
        "logits": torch.cat(written.logits).tolist(),
    }
Path(output).write_text(json.dumps(results))
