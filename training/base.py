"""The weights that a run starts from, and the profile that its checkpoints are served with."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from sherlock_infer.core.validation import explained
from sherlock_infer.engines.embedded.loading import download, load_model, load_processor
from sherlock_infer.errors import SetupError
from sherlock_infer.profiles import Profile, find_profile
from training.data.digits import make_problem
from training.files import new_folder
from training.presets import merged
from training.settings import DIGITS, Settings


def base_profile(settings: Settings) -> Profile:
    fields = find_profile(settings.base.model).model_dump()
    # A calibration, or the released weights' template, belongs to other weights.
    fields |= {"sections": True, "released_template": False, "auto": None}
    if tile := settings.base.tile:
        edge = {"longest_edge": tile}
        fields["max_edge"] = tile
        fields["processor"] = {
            "do_image_splitting": False,
            "size": edge,
            "max_image_size": edge,
            "image_seq_len": (tile // 64) ** 2,  # A token covers 4 x 4 patches of 16 pixels.
        }
    if settings.data.source == DIGITS:
        fields["guess"] = make_problem(settings.data, settings.seed, -1)[2]
    with explained(SetupError, "Setting profile."):
        return Profile.model_validate(merged(fields, settings.profile))


def untrained(profile: Profile, settings: Settings) -> Profile:
    """The base's own prompts and habits, with the run's image size."""
    own = find_profile(settings.base.model)
    kept = ("sections", "trained_to_correct", "templates", "guess")
    changes = {name: getattr(own, name) for name in kept}
    if not settings.base.tiny:  # A base that reasons at length must not lose by being cut off.
        changes["max_tokens"] = max(own.max_tokens, profile.max_tokens)
    return profile.model_copy(update=changes)


def prepare_base(settings: Settings, profile: Profile, folder: Path) -> Path:
    """The base as it is published, or else a changed copy in `folder`."""
    if folder.exists():
        return folder
    source = download(settings.base.model)
    if not (settings.base.tiny or profile.processor):
        return Path(source)
    processor = load_processor(source, profile)
    model = (
        _tiny(source, settings.seed)
        if settings.base.tiny
        else load_model(source, "cpu", "bfloat16")
    )
    if settings.base.tile:
        _set_tile(model, settings.base.tile)
    with new_folder(folder) as unfinished:
        # With the profile's settings in it, so that any server sees images as training did.
        processor.save_pretrained(unfinished)
        model.save_pretrained(unfinished)
    return folder


def _tiny(source: str, seed: int) -> Any:
    config = AutoConfig.from_pretrained(source)
    small = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config.vision_config.update(small | {"num_hidden_layers": 1})
    config.text_config.update(small | {"num_hidden_layers": 2, "num_key_value_heads": 1})
    config.text_config.head_dim = 16
    torch.manual_seed(seed)
    return AutoModelForImageTextToText.from_config(config, dtype="float32")


def _set_tile(model: Any, tile: int) -> None:
    """Keep the position embeddings that SmolVLM itself would use for an image of this size."""
    config = model.config.vision_config
    if model.config.model_type != "idefics3" or config.image_size % tile:
        raise SetupError("base.tile needs a SmolVLM whose own tile is a multiple of it.")
    table = model.base_model.vision_model.embeddings.position_embedding
    side, stride = config.image_size // config.patch_size, config.image_size // tile
    table.weight.data = table.weight.data.view(side, side, -1)[::stride, ::stride].flatten(0, 1)
    config.image_size = tile
