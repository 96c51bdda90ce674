"""Random weights in the shapes of the GPU presets' models, for a GPU that has no model hub.

python -m tests.gpu.full_size qwen3_vl FOLDER
"""

import re
import sys

import torch
import transformers as hf

from benchmarks.preference_pairs import WORDS
from sherlock_infer.profiles import load_profile
from tests.tiny_models import BUILDERS

_LLAMA_3 = {"hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8}


def qwen3_vl(config, processor):
    """Qwen3-VL-8B-Instruct."""
    rope = {"rope_theta": 5e6, "mrope_section": [24, 20, 20], "mrope_interleaved": True}
    text = {"intermediate_size": 12288, "num_hidden_layers": 36, "vocab_size": 151936}
    text |= {"head_dim": 128, "rope_parameters": rope | {"rope_type": "default"}}
    marks = ("image", "video", "vision_start", "vision_end")
    size = {"shortest_edge": 256**2, "longest_edge": 4096**2}
    processor.image_processor = hf.Qwen2VLImageProcessor(patch_size=16, size=size)
    return hf.Qwen3VLConfig(
        text_config=_LLAMA_3 | text,
        vision_config={"out_hidden_size": 4096},
        **{f"{mark}_token_id": getattr(config, f"{mark}_token_id") for mark in marks},
    )


def mllama(config, processor):
    """Llama-3.2-11B-Vision-Instruct, whose sizes are nearly all the class's own."""
    processor.image_processor = hf.MllamaImageProcessor(size={"height": 560, "width": 560})
    return hf.MllamaConfig(
        vision_config={"image_size": 560}, image_token_index=config.image_token_index
    )


def save(name, folder):
    tiny, processor = BUILDERS[name]()
    config = {"qwen3_vl": qwen3_vl, "mllama": mllama}[name](tiny, processor)
    # A token for each word, as in a real vocabulary. The tiny models have one for each byte.
    prompts = load_profile("generic").templates.model_dump().values()
    words = {*WORDS, *re.findall(r"[A-Za-z]{2,}", " ".join(map(str, prompts)))}
    processor.tokenizer.add_tokens(sorted(words | {f" {word}" for word in words}))
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = hf.AutoModelForImageTextToText.from_config(config, dtype="bfloat16")
    model.save_pretrained(folder, max_shard_size="5GB")
    processor.save_pretrained(folder)
    print(f"{model.num_parameters():,} weights are in {folder}.")


if __name__ == "__main__":
    save(*sys.argv[1:])
