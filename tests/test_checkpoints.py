"""Modules and constraints in pickles and checkpoints."""

import copy
import pickle
import pickletools

import numpy as np
import pytest

import semc

torch = pytest.importorskip("torch")
import semc.torch as st  # noqa: E402

X, TAG = semc.array("x", 3), semc.sequence("tag", 3, ["O", "B-X", "I-X"])


class Weighted(st.FuzzyLoss):
    def __init__(self, weight):
        super().__init__(semc.exactly_one(X), "godel", "sum")
        self.weight = weight

    def forward(self, logits):
        return self.weight * super().forward(logits)


def test_a_pickle_names_public_classes_and_no_private_state():
    alpha = semc.compile(semc.bio(TAG), scores={"step": semc.transitions(TAG)})
    for module in (
        st.ConstraintLayer(alpha),
        st.FuzzyLoss(alpha),
        st.SemanticProbabilisticLayer(alpha, 2, "edges"),
    ):
        words = {word for _, word, _ in pickletools.genops(pickle.dumps(module)) if isinstance(word, str)}
        assert "arguments" in words and not any("binding" in word or "semc.learn" in word for word in words)


def test_a_copy_keeps_parameters_ties_modes_and_a_subclass_and_draws_no_random_number():
    alpha = semc.compile(semc.bio(TAG), scores={"step": semc.transitions(TAG)})
    first, second = st.SemanticProbabilisticLayer(alpha, 3, components=2), st.ConstraintLayer(alpha)
    first.scores["step"].data.normal_()
    second.scores["step"] = first.scores["step"]
    first.gate.requires_grad_(False)
    modules, z = torch.nn.ModuleList([first, second, Weighted(3)]).double().eval(), torch.randn(2, 3).double()
    random_state = torch.get_rng_state()
    for twin in (pickle.loads(pickle.dumps(modules)), copy.deepcopy(modules)):
        assert twin[0].scores["step"] is twin[1].scores["step"] is not first.scores["step"]
        assert not twin[0].training and not twin[0].gate.weight.requires_grad
        torch.testing.assert_close((twin[0].marginals(z), twin[2](z)), (first.marginals(z), modules[2](z)))
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("form", ["mixture", "edges", "sets"])
def test_a_layer_made_on_the_meta_device_loads_with_its_fixed_costs(form, assign):
    alpha = semc.compile([semc.any(X), semc.soft(X[0], cost=2.5, fixed=True)])
    labels, features = torch.eye(3, dtype=torch.bfloat16)[[0, 0, 1, 1]], torch.randn(4, 2)
    trained = st.SemanticProbabilisticLayer(alpha, 2, form, sets=labels if form == "sets" else None)
    with torch.device("meta"):
        loaded = st.SemanticProbabilisticLayer(alpha, 2, form)
    if not assign:
        loaded.to_empty(device="cpu")
    loaded.load_state_dict(trained.state_dict(), assign=assign)
    assert loaded(features, labels) == trained(features, labels)

    records = {name: buffer.clone() for name, buffer in trained.named_buffers()}
    torch.testing.assert_close(dict(trained.to_empty(device="cpu").named_buffers()), records)


def test_a_lightning_checkpoint_with_a_constraint_loads_under_weights_only(tmp_path):
    lightning = pytest.importorskip("lightning")

    class Model(lightning.LightningModule):
        def __init__(self, constraint, sets):
            super().__init__()
            self.save_hyperparameters()
            self.layer = st.SemanticProbabilisticLayer(constraint, 3, "sets", sets=sets)

        def training_step(self, batch):
            return self.layer(batch, batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    alpha = semc.compile(semc.exactly_one(X))
    model = Model(alpha, st.known_sets(alpha, np.eye(3)[[0, 0, 1, 1]]))
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_steps=1,
        default_root_dir=tmp_path,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, torch.utils.data.DataLoader(torch.eye(3), 3))
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    loaded = Model.load_from_checkpoint(tmp_path / "model.ckpt", weights_only=True)
    assert loaded.hparams.constraint.model_count == 3
    torch.testing.assert_close(loaded.layer.marginals(torch.eye(3)), model.layer.marginals(torch.eye(3)))
