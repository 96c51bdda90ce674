"""Tiny models with random weights, saved like real ones, for architectures too large to test."""

import json
from pathlib import Path

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

ARCHITECTURES = ("smolvlm", "qwen2_5_vl", "qwen3_vl", "mllama")

_TEXT = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 4096,
    # Large enough that the reply depends on the prompt and the image.
    "initializer_range": 0.3,
}
_VISION = {"hidden_size": 16, "intermediate_size": 32, "initializer_range": 0.3}


def tiny_model(name: str, folder: Path) -> Path:
    torch.manual_seed(0)
    config, processor = BUILDERS[name]()
    model = hf.AutoModelForImageTextToText.from_config(config)
    for parameter_name, parameter in model.named_parameters():
        if parameter_name.endswith(("_gate", ".gate")):
            parameter.data.fill_(1.0)  # Mllama's gates start shut, which hides the image.
    model.generation_config.eos_token_id = processor.tokenizer.eos_token_id
    model.generation_config.pad_token_id = processor.tokenizer.pad_token_id
    # Like trained models, it never writes a control token other than the end of its turn.
    head = model.get_output_embeddings().weight.data
    head[257:] = 0
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    if name == "mllama":
        _as_released(folder, processor)
    return folder


def _as_released(folder, processor):
    """The files that the released weights have, which transformers 4 and old vLLM need."""

    def change(file, edit):
        fields = json.loads((folder / file).read_text())
        edit(fields)
        (folder / file).write_text(json.dumps(fields))

    def old_rope(config):
        rope = config["text_config"].pop("rope_parameters")
        config["text_config"] |= {"rope_theta": rope.pop("rope_theta"), "rope_scaling": rope}

    change("config.json", old_rope)
    old_class = {"tokenizer_class": "PreTrainedTokenizerFast"}
    change("tokenizer_config.json", lambda config: config.update(old_class))
    processor.image_processor.save_pretrained(folder)
    (folder / "processor_config.json").unlink()
    template = {"chat_template": processor.chat_template}
    (folder / "chat_template.json").write_text(json.dumps(template))


def _tokenizer(eos, *others, **named):
    """One token for each byte, then the end token, then the other special tokens."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens([eos, "<|pad|>", *named.values(), *others])
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=eos, pad_token="<|pad|>", **named
    )


def _text(tokenizer, **fields):
    ids = {
        f"{kind}_token_id": getattr(tokenizer, f"{kind}_token_id") for kind in ("bos", "eos", "pad")
    }
    return _TEXT | ids | {"vocab_size": len(tokenizer)} | fields


def _template(opening, header, image, ending, cue):
    return (
        opening
        + "{% for message in messages %}"
        + header
        + "{% for part in message.content %}{% if part.type == 'image' %}"
        + image
        + "{% else %}{{ part.text }}{% endif %}{% endfor %}"
        + ending
        + "{% endfor %}{% if add_generation_prompt %}"
        + cue
        + "{% endif %}"
    )


def _smolvlm():
    tokenizer = _tokenizer(
        "<end_of_utterance>",
        *("<image>", "<fake_token_around_image>", "<global-img>"),
        bos_token="<|im_start|>",
    )
    header = "{{ message.role | capitalize }}: "
    processor = hf.Idefics3Processor(
        hf.Idefics3ImageProcessor(
            size={"longest_edge": 32}, max_image_size={"longest_edge": 32}, do_image_splitting=False
        ),
        tokenizer,
        image_seq_len=4,
        chat_template=_template(
            "<|im_start|>", header, "<image>", "{{ '<end_of_utterance>\\n' }}", "Assistant:"
        ),
    )
    config = hf.Idefics3Config(
        text_config=_text(tokenizer, model_type="llama"),
        vision_config=_VISION
        | {"num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 8},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
        initializer_range=0.3,
    )
    return config, processor


def _qwen(config_class, processor_class, video_class, patch, text, vision):
    marks = {
        "image": "<|image_pad|>",
        "video": "<|video_pad|>",
        "vision_start": "<|vision_start|>",
        "vision_end": "<|vision_end|>",
    }
    tokenizer = _tokenizer("<|im_end|>", "<|im_start|>", *marks.values())
    size = {"shortest_edge": (4 * patch) ** 2, "longest_edge": (8 * patch) ** 2}
    processor = processor_class(
        image_processor=hf.Qwen2VLImageProcessor(patch_size=patch, size=size),
        tokenizer=tokenizer,
        video_processor=video_class(),
        chat_template=_template(
            "",
            "{{ '<|im_start|>' + message.role + '\\n' }}",
            "<|vision_start|><|image_pad|><|vision_end|>",
            "{{ '<|im_end|>\\n' }}",
            "{{ '<|im_start|>assistant\\n' }}",
        ),
    )
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}
    config = config_class(
        text_config=_text(tokenizer, rope_parameters=rope, **text),
        vision_config=_VISION | {"depth": 2, "num_heads": 2, "out_hidden_size": 32} | vision,
        **{f"{k}_token_id": tokenizer.convert_tokens_to_ids(v) for k, v in marks.items()},
    )
    return config, processor


def _qwen2_5_vl():
    classes = (hf.Qwen2_5_VLConfig, hf.Qwen2_5_VLProcessor, hf.Qwen2VLVideoProcessor)
    return _qwen(*classes, 14, {}, {"fullatt_block_indexes": [1]})


def _qwen3_vl():
    classes = (hf.Qwen3VLConfig, hf.Qwen3VLProcessor, hf.Qwen3VLVideoProcessor)
    vision = {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    return _qwen(*classes, 16, {"head_dim": 16}, vision)


def _mllama():
    tokenizer = _tokenizer(
        "<|eot_id|>",
        *("<|start_header_id|>", "<|end_header_id|>", "<|python_tag|>", "<|image|>"),
        bos_token="<|begin_of_text|>",
    )
    refusal = (
        "{% if messages[0].role == 'system' and 'image' in messages | map(attribute='content')"
        " | sum(start=[]) | map(attribute='type') %}"
        "{{ raise_exception('A system turn cannot go with an image.') }}{% endif %}"
    )
    processor = hf.MllamaProcessor(
        hf.MllamaImageProcessor(size={"height": 28, "width": 28}),
        tokenizer,
        chat_template=_template(
            refusal + "<|begin_of_text|>",
            "{{ '<|start_header_id|>' + message.role + '<|end_header_id|>\\n\\n' }}",
            "<|image|>",
            "<|eot_id|>",
            "{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}",
        ),
    )
    rope = {"rope_type": "default", "rope_theta": 1e4}
    config = hf.MllamaConfig(
        # As in the real model, the image token is embedded but is outside the output head.
        text_config=_text(
            tokenizer,
            vocab_size=len(tokenizer) - 1,
            hidden_size=64,  # vLLM has no kernel for narrower heads.
            num_hidden_layers=4,
            cross_attention_layers=[1, 3],
            rope_parameters=rope,
        ),
        vision_config=_VISION
        | {
            "num_hidden_layers": 4,
            "num_global_layers": 1,
            "attention_heads": 2,
            "intermediate_layers_indices": [0, 2],
            "vision_output_dim": 48,
            "image_size": 28,
        },
        image_token_index=tokenizer.convert_tokens_to_ids("<|image|>"),
    )
    return config, processor


BUILDERS = {
    "smolvlm": _smolvlm,
    "qwen2_5_vl": _qwen2_5_vl,
    "qwen3_vl": _qwen3_vl,
    "mllama": _mllama,
}
