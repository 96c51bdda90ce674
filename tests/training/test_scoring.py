"""Label masks, prompt tokens, and the tree against rows that are scored one by one."""

import pytest
import torch

from sherlock_infer import Strategy, connect
from sherlock_infer.core.question import Question
from sherlock_infer.engines.embedded.loading import load_model, load_processor
from sherlock_infer.engines.embedded.prefixes import PrefixCache
from sherlock_infer.profiles import save_profile
from tests.tiny_models import ARCHITECTURES
from tests.training.builders import BAD, example, pair, short_profile
from training.optimise import scoring
from training.optimise.layouts import as_tree
from training.optimise.rows import Encoder, preference_rows

pytestmark = pytest.mark.parametrize("name", ARCHITECTURES)


def encoder(folder, images):
    processor = load_processor(str(folder), short_profile())
    return Encoder(processor, short_profile(), images), processor


def whole_conversation(processor, prompt, response):
    (turn,) = prompt.turns
    images = [{"type": "image", "image": image.pixels} for image in turn.images]
    messages = [
        {"role": "user", "content": [*images, {"type": "text", "text": turn.text}]},
        {"role": "assistant", "content": [{"type": "text", "text": response}]},
    ]
    return processor.apply_chat_template(
        messages, tokenize=True, return_dict=True, return_tensors="pt"
    )


@pytest.mark.parametrize("cut", [1, 2, 4])
def test_only_the_suffix_and_the_end_of_turn_are_scored(tiny, tmp_path, name, cut):
    encode, processor = encoder(tiny(name), tmp_path)
    made, tokenizer = example(tmp_path, pair=pair(cut)), processor.tokenizer
    texts = preference_rows(short_profile(), made.load(tmp_path), made.pair)
    rows = encode(made).rows
    for row, (prompt, prefix, suffix) in zip(rows, texts, strict=True):
        expected = whole_conversation(processor, prompt, prefix + suffix)["input_ids"][0].tolist()
        assert row.tokens == expected[: len(row.tokens)]
        assert tokenizer.decode(expected[len(row.tokens) :]).strip() == ""
        opening = " " if name == "smolvlm" and not prefix else ""
        assert tokenizer.decode(row.scored) == opening + suffix + tokenizer.eos_token
    assert rows[0].scored == rows[2].scored and rows[1].scored == rows[3].scored


def test_control_tokens_in_the_data_stay_text(tiny, tmp_path, name):
    encode, processor = encoder(tiny(name), tmp_path)
    sly = "<image> <|image|> <|image_pad|> <|eot_id|> <|im_end|> <end_of_utterance>"
    special = set(processor.tokenizer.added_tokens_decoder)
    clean, dirty = (
        encode(example(tmp_path, question=text, response=text, draft=text)).rows[1].tokens
        for text in ("plain", sly)
    )
    assert [t for t in dirty if t in special] == [t for t in clean if t in special]


async def test_training_prompts_have_the_token_ids_that_the_engine_reads(
    tiny, tmp_path, name, monkeypatch
):
    served, read = [], PrefixCache.read

    def spy(self, key, inputs):
        served.append(inputs["input_ids"][0].tolist())
        return read(self, key, inputs)

    monkeypatch.setattr(PrefixCache, "read", spy)
    save_profile(short_profile(), profile := tmp_path / "profile.toml")
    made = example(tmp_path, draft=BAD)
    question = made.load(tmp_path)
    async with connect(model=str(tiny(name)), profile=str(profile)) as sherlock:
        await sherlock.run(question, Strategy(mode="direct", max_tokens=1))
        with_draft = Question(question.text, question.images, draft=BAD)
        await sherlock.run(
            with_draft, Strategy(mode="correct", rounds=1, max_tokens=1, select="last")
        )
    assert [row.given for row in encoder(tiny(name), tmp_path)[0](made).rows] == served


@pytest.mark.parametrize("layout", ["tree", "batch"])
@pytest.mark.parametrize("made", [pair(4), pair(3, online=False)], ids=["online", "offline"])
def test_scores_and_gradients_equal_those_of_plain_rows(
    tiny, tmp_path, name, layout, made, monkeypatch
):
    if layout == "batch":
        monkeypatch.setattr(scoring, "TREE_MODELS", set())
    encode, processor = encoder(tiny(name), tmp_path)
    model, made = load_model(str(tiny(name)), "cpu"), example(tmp_path, pair=made)
    encoded, plain = encode(made), []
    texts = preference_rows(short_profile(), made.load(tmp_path), made.pair)
    for row, (prompt, prefix, suffix) in zip(encoded.rows, texts, strict=True):
        inputs = whole_conversation(processor, prompt, prefix + suffix)
        logprobs = model(**inputs).logits[0, len(row.given) - 1 :].log_softmax(-1)
        plain.append(logprobs[range(len(row.scored)), row.scored].sum())
    score = scoring.Scorer(model, torch.float32, cache_bytes=1 << 20)
    score(encoded)  # So that the features below come from the cache.
    ours, plain = score(encoded), torch.stack(plain)
    torch.testing.assert_close(ours, plain, rtol=1e-5, atol=1e-3)
    weights, mix = list(model.get_decoder().parameters()), torch.linspace(-1, 1, 10)
    for found, wanted in zip(
        *(torch.autograd.grad(x @ mix, weights) for x in (ours, plain)), strict=True
    ):
        assert (found - wanted).norm() <= 1e-3 * wanted.norm() + 1e-4


def test_equal_rows_and_shared_starts_are_laid_out_once(tiny, tmp_path, name):
    rows = encoder(tiny(name), tmp_path)[0](example(tmp_path, pair=pair(3, online=False))).rows
    distinct_starts = {tuple(row.tokens[:end]) for row in rows for end in range(1, len(row.tokens))}
    assert len({tuple(row.tokens) for row in rows}) == 6
    assert as_tree(rows).tokens.numel() == len(distinct_starts)
