from dataclasses import replace

import numpy as np
import pytest
from support import box_scene, require, rings

torch, onnx = require("torch"), require("onnx")

from edrnet_core import Completer, EdrnetError
from edrnet_core.models import create, sadrt
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import prepare
from edrnet_core.runtime.probes import probe_frame
from edrnet_core.training import export
from edrnet_core.training.data import SimulatedSamples
from edrnet_core.training.losses import confidence_loss, depth_loss
from edrnet_core.training.recipe import Recipe
from edrnet_core.training.trainer import Trainer

TINY = {
    "views": 4,
    "view_height": 96,
    "view_width": 128,
    "crop_height": 64,
    "crop_width": 96,
    "batch_size": 2,
    "steps": 4,
}
OVERRIDES = ["--set", *(f"{name}={value}" for name, value in TINY.items())]


def test_every_parameter_gets_a_gradient():
    torch.manual_seed(0)
    network = create("edrnet-rt")
    depth, confidence = network(**{name: torch.from_numpy(x) for name, x in prepare(*probe_frame(256, 256)).items()})
    (depth.log().mean() + confidence.mean()).backward()
    assert [name for name, parameter in network.named_parameters() if not parameter.grad.abs().sum() > 0] == []


def test_routing_updates_again_only_the_tokens_of_highest_entropy():
    torch.manual_seed(0)
    block, features = sadrt.DynamicRoutingTransformer(8, heads=1, reduction=1, expansion=1), torch.randn(1, 8, 4, 4)
    block.query.weight.data *= 8
    tokens = features[0].flatten(1).T
    context = block.context_norm(tokens)
    weights = (block.query(block.query_norm(tokens)) @ block.key(context).T / 8**0.5).softmax(1)
    once = tokens + block.output(weights @ block.value(context))
    changed = (block(features)[0].flatten(1).T - once - block.mlp(block.mlp_norm(once))).abs().amax(1) > 1e-5
    entropy = -(weights * weights.log()).sum(1)
    assert changed.tolist() == (entropy > entropy.topk(8).values[-1]).tolist()


def test_losses_match_a_hand_calculation():
    as_map = lambda *values: torch.tensor(values).reshape(1, 1, 1, -1)  # noqa: E731
    depth, truth = as_map(2.0, 8.0, 5.0, 5.0), as_map(2.0, 6.0, 0.0, torch.inf)
    assert depth_loss(depth, truth, 0.5) == pytest.approx(0.251**0.5 + 0.5 * (2**0.5 / 4 + 0.001) ** 0.5)
    expected = -np.log([0.8, 0.7, 0.9]).sum() / 4
    assert confidence_loss(as_map(0.8, 0.3, 0.5, 0.1), depth, truth) == pytest.approx(expected, rel=1e-4)


def test_the_network_learns(tmp_path):
    recipe = Recipe(**TINY | {"steps": 70})
    samples, trainer = SimulatedSamples(recipe, threads=1), Trainer(recipe, tmp_path / "last.ckpt")
    batch = torch.utils.data.default_collate([samples[0], samples[1]])
    losses = [trainer.learn(dict(batch)) for _ in range(recipe.steps)]
    assert losses[-1] < 0.8 * losses[0]


def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    recipe, save = Recipe(**TINY, checkpoint_every=2), Trainer.save
    Trainer(recipe, tmp_path / "whole.ckpt", threads=1).run()

    def save_and_stop(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            Trainer(recipe, tmp_path / "broken.ckpt", threads=1).run()
    Trainer(recipe, tmp_path / "broken.ckpt", threads=1).run()
    assert ModelFile.load(tmp_path / "broken.ckpt").weights == ModelFile.load(tmp_path / "whole.ckpt").weights
    with pytest.raises(EdrnetError, match="another seed"):
        Trainer(replace(recipe, seed=1), tmp_path / "whole.ckpt")


def test_train_then_export_then_complete(edrnet, tmp_path):
    edrnet("train", "edrnet-rt", "-o", tmp_path, *OVERRIDES)
    edrnet("export", tmp_path / "last.ckpt", "-o", tmp_path / "again.edrnet")
    rgb, depth = box_scene()
    checkpoint, model = Completer(tmp_path / "last.ckpt"), Completer(tmp_path / "again.edrnet", "openvino")
    assert checkpoint.backend.startswith("torch")
    assert np.allclose(checkpoint.complete(rgb, rings(depth)).depth, model.complete(rgb, rings(depth)).depth, rtol=1e-3)
    with pytest.raises(EdrnetError, match="edrnet export"):
        Completer(tmp_path / "last.ckpt", "openvino")


def test_the_shipped_model_is_what_the_shipped_recipe_describes():
    training = ModelFile.load("edrnet-rt").manifest.training
    recipe = Recipe.load("edrnet-rt", {})
    assert (Recipe(**training["recipe"]), training["step"]) == (recipe, recipe.steps)


@pytest.mark.parametrize("size", [(375, 1242), (1600, 1400)])
def test_the_shipped_graph_and_weights_agree(completer, size):
    frame = probe_frame(*size)
    difference = Completer(backend="torch").complete(*frame).depth / completer.complete(*frame).depth - 1
    assert np.abs(difference).mean() < 1e-4


def test_the_shipped_graph_is_standard_opset_17():
    graph = onnx.load_model_from_string(ModelFile.load("edrnet-rt").graph)
    assert [(entry.domain, entry.version) for entry in graph.opset_import] == [("", 17)]
    assert {node.op_type for node in graph.graph.node} <= export.ALLOWED_OPERATORS


def test_export_refuses_a_graph_that_differs_from_pytorch(tmp_path, monkeypatch):
    to_onnx = export.to_onnx
    monkeypatch.setattr(export, "to_onnx", lambda network: to_onnx(create("edrnet-rt").eval()))
    with pytest.raises(EdrnetError, match="differs from PyTorch"):
        export.export(ModelFile.load("edrnet-rt"), tmp_path / "model.edrnet")
    assert list(tmp_path.iterdir()) == []
