"""Presets, changes to them, and the checks before a run."""

import subprocess

import pytest

from sherlock_infer.errors import InputError, SetupError
from training import preflight
from training.__main__ import main
from training.ledger import reconcile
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
    with pytest.raises(SystemExit, match=r"8 GPUs.*disk.*HF_TOKEN.*data\.source"):
        main(["paper", str(tmp_path / "out"), "--set", "machine.disk_gb=1e9"])
    assert not (tmp_path / "out").exists()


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
    (tmp_path / "work/data/iter2.jsonl").touch()
    file.write_text("{ }")
    with pytest.raises(InputError, match=r"data\.source was"):
        reconcile(settings, tmp_path, rebuild=False)
