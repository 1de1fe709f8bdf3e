from dataclasses import fields

import pytest
import yaml
from support import ROOT

from edrnet_core import EdrnetError
from edrnet_core.settings import Settings


def load(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    return Settings.load(tmp_path / "params.yaml")


def test_the_shipped_file_lists_every_default():
    path = ROOT / "config/depth_completion.yaml"
    assert yaml.safe_load(path.read_text())["/**"]["ros__parameters"] == vars(Settings())


def test_the_reference_page_is_the_settings_own_words():
    page = (ROOT / "docs/parameters.md").read_text()
    for setting in fields(Settings):
        cells = (
            f"`{setting.name}`",
            f"`{setting.default!r}`",
            Settings.constraint(setting.name),
            setting.metadata["description"],
        )
        assert f"| {' | '.join(cells)} |" in page


@pytest.mark.parametrize("node", ["/**", "depth_completion", "/edrnet/depth_completion", "/**/depth_completion"])
def test_numbers_as_users_type_them(tmp_path, node):
    text = f"{node}:\n  ros__parameters: {{obstacle_max_range: 5, max_pixels: 3e5, use_sim_time: true}}\n"
    text += "other_node:\n  ros__parameters: {x: 1}"
    assert load(tmp_path, text) == Settings(obstacle_max_range=5.0, max_pixels=300_000)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("{min_confidense: 0.1}", "Did you mean min_confidence"),
        ("{min_confidence: 50}", "0 to 1"),
        ("{min_confidence: .nan}", "0 to 1"),
        ("{obstacle_voxel: '0,1'}", "Make it a number"),
        ("{threads: 1.5}", "whole number"),
        ("{obstacle_min_range: 30}", "not below"),
        ("{a: [}", "not valid YAML"),
    ],
)
def test_bad_settings_name_their_cause(tmp_path, parameters, cause):
    with pytest.raises(EdrnetError, match=cause):
        load(tmp_path, f"/**:\n  ros__parameters: {parameters}")


def test_a_file_for_no_node_shows_the_layout(tmp_path):
    with pytest.raises(EdrnetError, match="ros__parameters"):
        load(tmp_path, "model: classical")
