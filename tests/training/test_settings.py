"""Presets, changes to them, and the checks before a run."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from sherlock_infer.engines.launch import Placement
from sherlock_infer.errors import InputError, SetupError
from sherlock_infer.profiles import find_profile
from training import preflight
from training.__main__ import main
from training.base import base_profile, untrained
from training.ledger import reconcile, with_precision
from training.presets import PRESETS, load_settings


def test_with_no_arguments_the_script_lists_every_preset_and_its_needs():
    listing = subprocess.check_output(["training/run_all.sh"], text=True)
    for name in PRESETS:
        settings = load_settings(name)
        assert f"\n{name} " in listing and settings.summary in listing and settings.needs in listing


def test_the_paper_preset_has_the_papers_stage_table():
    paper = load_settings("paper")
    assert [tuple(paper.schedule(stage).model_dump().values()) for stage in paper.stages] == [
        (1e-5, 128, 1, 0.03),
        (1e-5, 128, 3, 0.03),
        (5e-6, 32, 1, 0),
        (5e-7, 32, 1, 0),
        (5e-7, 32, 1, 0),
    ]


def test_a_file_extends_a_preset_and_changes_go_on_top(tmp_path):
    (file := tmp_path / "mine.toml").write_text('extends = "qwen"\nsft.lr = 1e-6\nsft.batch = 8')
    settings = load_settings(str(file), ["sft.batch = 4", "data.source=my data/a.json"])
    assert (settings.sft.lr, settings.sft.batch, settings.sft.epochs) == (1e-6, 4, 3)
    assert settings.data.source == "my data/a.json" and "LLaVA" not in settings.data.licence


@pytest.mark.parametrize(
    ("preset", "change", "message"),
    [
        ("gpu", "seed=1", "neither a file nor a preset"),
        ("cpu", "sft.rate=1", "sft.rate: There is no such setting"),
        ("cpu", "sft.lr=fast", "sft.lr"),
        ("cpu", "sft.lr", "NAME=VALUE"),
    ],
)
def test_bad_settings_are_named(preset, change, message):
    with pytest.raises(SetupError, match=message):
        load_settings(preset, [change])


def test_every_problem_is_named_before_any_work(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError("401")

    monkeypatch.setattr(preflight, "hf_hub_download", refuse)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(preflight, "sys", SimpleNamespace(version_info=(3, 14, 0)))
    changes = [
        "machine={disk_gb=1e9, memory_gb=1e9}",
        "data.unlabelled=absent",
        "pairs.checkers=['no:such']",
    ]
    problems = "8 GPUs.*memory.*disk.*Python 3.13.*HF_TOKEN.*source.*unlabelled.*checkers.*judge"
    with pytest.raises(SystemExit, match=problems):
        main(["paper", str(tmp_path / "out"), *(f"--set={change}" for change in changes)])
    assert not (tmp_path / "out").exists()


def test_gpus_that_torch_cannot_use_stop_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(preflight, "place_models", lambda *_: [Placement(("0",))])
    monkeypatch.setattr(preflight, "_config", lambda _: "{}")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(SystemExit, match=r"torch .* cannot use them.*580"):
        main(["smoke", str(tmp_path / "out"), "--set", "machine.gpus=1"])
    assert not (tmp_path / "out").exists()


def test_downloads_are_held_against_the_hub_caches_own_disk(tmp_path, monkeypatch):
    free = {Path("/dev"): 50e9, tmp_path: 500e9}  # /dev is always another file system.
    monkeypatch.setattr(preflight.constants, "HF_HUB_CACHE", "/dev/absent/hub")
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=free[folder]))
    (problem,) = preflight._disks(load_settings("paper"), tmp_path)
    assert "209 GB on the disk of /dev" in problem and "HF_HOME" in problem
    assert not preflight._disks(load_settings("paper", [f"data.source={tmp_path}"]), tmp_path)


def test_a_presets_sizes_are_for_its_own_data():
    settings = load_settings("paper", ["data.set_a=7", "data.source=mine.csv"])
    assert (settings.data.held_out, settings.data.set_a, settings.pairs.tries) == (None, 7, None)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "sft").touch()
    with pytest.raises(SystemExit, match="something other than a training run"):
        main(["smoke", str(tmp_path)])


def test_a_changed_setting_voids_its_stage_and_those_after_it(tmp_path):
    def resume(*changes, rebuild=False):
        reconcile(load_settings("smoke", changes), tmp_path, rebuild=rebuild)

    (tmp_path / "work").mkdir()
    resume()
    for made in ("r0", "sft", "work/offline-data", "offline", "report/offline", "work/iter1-data"):
        (tmp_path / made).mkdir(parents=True)
    resume("machine.concurrency=9", "iter1.lr=0.5")  # Nothing so far depends on these.
    with pytest.raises(InputError, match=r"offline was made with other settings: loss\.terms"):
        resume("loss.terms=dpo")
    resume("loss.terms=dpo", rebuild=True)
    (aside,) = (tmp_path / "replaced").iterdir()
    for moved in ("offline", "report/offline", "work/iter1-data"):
        assert (aside / moved).exists() and not (tmp_path / moved).exists()
    assert (tmp_path / "sft").exists() and (tmp_path / "work/offline-data").exists()


def test_an_edited_data_file_is_noticed(tmp_path):
    (file := tmp_path / "mine.jsonl").write_text("{}")
    settings = load_settings("smoke", [f"data.source={file}"])
    (tmp_path / "work/data").mkdir(parents=True)
    reconcile(settings, tmp_path, rebuild=False)
    (tmp_path / "work/data/b.jsonl").touch()
    file.write_text("{ }")
    with pytest.raises(InputError, match=r"data\.source was"):
        reconcile(settings, tmp_path, rebuild=False)


def test_other_unlabelled_data_redoes_only_the_online_stages(tmp_path):
    def resume(*changes, rebuild=False):
        reconcile(load_settings("smoke", changes), tmp_path, rebuild=rebuild)

    (data := tmp_path / "work/data").mkdir(parents=True)
    resume("data.unlabelled=monday")
    for made in ("offline", "iter1", "report/base", "report/iter1"):
        (tmp_path / made).mkdir(parents=True)
    for split in ("b", "iter2"):
        (data / f"{split}.jsonl").touch()
    with pytest.raises(InputError, match=r"iter1 was made.*unlabelled was 'monday'"):
        resume("data.unlabelled=tuesday")
    resume("data.unlabelled=tuesday", "teacher.lead_tokens=9", rebuild=True)
    assert [path.name for path in data.iterdir()] == ["b.jsonl"]
    assert (tmp_path / "offline").exists() and not (tmp_path / "iter1").exists()
    assert [path.name for path in (tmp_path / "report").iterdir()] == ["base"]


def test_a_run_keeps_the_sizes_that_it_has_when_none_are_set(tmp_path):
    (data := tmp_path / "work/data").mkdir(parents=True)
    sizes = ["data.set_a=24", "pairs.tries=96"]
    reconcile(load_settings("smoke", ["data.source=a/b", *sizes]), tmp_path, rebuild=False)
    for split in ("b", "iter2"):
        (data / f"{split}.jsonl").touch()
    reconcile(load_settings("smoke", ["data.source=a/b"]), tmp_path, rebuild=False)
    assert (data / "iter2.jsonl").exists()


def test_the_base_is_evaluated_with_its_own_prompts_and_token_limit():
    settings = load_settings("smolvlm")
    trained, own = base_profile(settings), find_profile(settings.base.model)
    base = untrained(trained, settings)
    assert base.max_tokens == own.max_tokens > trained.max_tokens and not base.sections
    assert base.templates == own.templates and base.processor == trained.processor


@pytest.mark.parametrize(("native", "first"), [(True, "bfloat16"), (False, "float32")])
def test_a_run_begins_in_its_processors_precision_and_keeps_it(
    tmp_path, monkeypatch, native, first
):
    def precision(preset, *changes):
        return with_precision(load_settings(preset, changes), tmp_path).tuning.precision

    processor = "sherlock_infer.engines.embedded.tuning.computes_bfloat16"
    monkeypatch.setattr(processor, lambda: native)
    assert precision("cpu") == first
    assert precision("qwen") == precision("cpu", "tuning.precision=bfloat16") == "bfloat16"
    (tmp_path / "work").mkdir()
    reconcile(with_precision(load_settings("cpu"), tmp_path), tmp_path, rebuild=False)
    monkeypatch.setattr(processor, lambda: not native)
    assert precision("cpu") == first
