"""Run by a Python with the official vLLM 0.10.2: reads all the prompts as one batch, on a CPU.

That build's attention kernels need a GPU, so plain torch stands in for them. All else is vLLM's:
its plugin loader, registry, layers, weight loading and masks.
"""

import base64
import io
import json
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
import vllm.platforms
from PIL import Image
from safetensors.torch import load_file
from torch.nn.functional import scaled_dot_product_attention
from transformers import MllamaImageProcessor
from vllm.platforms.cpu import CpuPlatform

assert vllm.__version__ == "0.10.2"
vllm.platforms.current_platform = CpuPlatform()


class Attention(torch.nn.Module):
    """Causal within each prompt. Cross-attention with a mask does not come here."""

    def __init__(self, heads, width, *_, **__):
        super().__init__()
        self.width, self.kv_cache = width, [torch.empty(0)]

    def forward(self, *projections):
        split = [each.unflatten(1, (-1, self.width)).split(batch.seq_lens) for each in projections]
        prompts = [[each.transpose(0, 1) for each in prompt] for prompt in zip(*split, strict=True)]
        attended = [
            scaled_dot_product_attention(*each, is_causal=True, enable_gqa=True) for each in prompts
        ]
        return torch.cat(attended, dim=1).transpose(0, 1).flatten(1)


def load(folder):
    from vllm import config, distributed
    from vllm.attention import layer
    from vllm.model_executor.model_loader.utils import get_model_architecture
    from vllm.model_executor.models import llama, mllama
    from vllm.plugins import load_general_plugins

    load_general_plugins()
    llama.Attention = mllama.Attention = Attention
    layer.get_attn_backend = lambda *_, **__: SimpleNamespace(get_name=lambda: "TORCH_SDPA")
    settings = config.VllmConfig()
    settings.model_config = config.ModelConfig(folder, dtype="float32")
    settings.compilation_config.custom_ops = ["none"]
    store = f"file://{tempfile.mkdtemp()}/store"
    distributed.init_distributed_environment(1, 0, store, 0, "gloo")
    distributed.initialize_model_parallel(1, 1)
    with config.set_current_vllm_config(settings):
        model = get_model_architecture(settings.model_config)[0](vllm_config=settings)
    model.load_weights(load_file(f"{folder}/model.safetensors").items())
    for module in model.modules():
        if isinstance(module, mllama.QKVCrossParallelLinear):
            module.process_weights_after_loading()
        if hasattr(module, "weight"):
            module.cpu_linear = torch.nn.functional.linear
    mllama.get_forward_context = lambda: SimpleNamespace(attn_metadata=batch)
    return model


folder, cases, output = sys.argv[1:]
cases = json.loads(Path(cases).read_text())
processor, pictures, encoder_lengths = MllamaImageProcessor.from_pretrained(folder), [], []
for case in cases.values():
    images = [Image.open(io.BytesIO(base64.b64decode(each))) for each in case["images"]]
    pictures += [processor([images], return_tensors="pt")] if images else []
    encoder_lengths.append(len(images))  # Here it matters only which are zero.
lengths = [len(case["prompt"]) for case in cases.values()]
batch = SimpleNamespace(
    seq_lens=lengths,
    encoder_seq_lens=encoder_lengths,
    num_prefill_tokens=sum(lengths),
    num_decode_tokens=0,
)
with torch.inference_mode():
    model = load(folder)
    hidden = model(
        torch.tensor([token for case in cases.values() for token in case["prompt"]]),
        torch.cat([torch.arange(length) for length in lengths]),
        **{name: [torch.as_tensor(each[name][0]) for each in pictures] for name in pictures[0]},
    )
    head = model.language_model.lm_head.weight[: model.vocab_size]
    logits = hidden[torch.tensor(lengths).cumsum(0) - 1] @ head.T
Path(output).write_text(json.dumps(dict(zip(cases, logits.tolist(), strict=True))))
