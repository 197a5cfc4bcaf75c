"""The folder that an experiment's results go to."""

import json
from pathlib import Path

import numpy as np

from semc.errors import InputError
from semc.files import write_atomically
from semc.formats.notes import log_notes
from semc.formats.stored import reading
from semc.formats.tables.write import write_batches
from semc.train.config_file import config_text
from semc.train.experiment import Experiment, Run
from semc.train.model import Model
from semc.train.model_file import save_model


class Results:
    """Each run is saved as it finishes, so an interrupted experiment keeps what it had."""

    def __init__(self, folder: Path, experiment: Experiment) -> None:
        with reading(folder):
            if folder.exists() and not folder.is_dir():
                raise InputError(f"{folder} is a file, and results go in a folder: name a new one")
            if folder.exists() and any(folder.iterdir()):
                raise InputError(
                    f"{folder} is not empty, and results are never overwritten: name a new folder"
                )
        self.folder, self._experiment = folder, experiment
        self._first_models: list[Model] = []
        write_atomically(folder / "config.yaml", config_text(experiment.config).encode())
        if experiment.config.data.path is None:
            test = experiment.splits.test
            columns = [*test.feature_names, *test.variables]
            write_batches(folder / "test.csv", columns, [np.hstack([test.features, test.states])])

    def add(self, run: Run, model: Model) -> None:
        save_model(model, self.folder / "models" / f"{run.method}-seed{run.seed}.safetensors")
        text = json.dumps(self._experiment.as_json(), indent=2)
        write_atomically(self.folder / "metrics.json", f"{text}\n".encode())
        if run.seed == 0:
            self._first_models.append(model)
        if run.seed < len(self._experiment.mined) and run.method == self._experiment.methods[0].name:
            self._save_mined(run.seed)

    def _save_mined(self, seed: int) -> None:
        try:
            text = self._experiment.mined[seed].source.to_yaml(only_new=True)
        except InputError as error:  # some names cannot be declared in YAML, which must not end the training
            log_notes([f"the mined rules are in metrics.json alone, since {error}"])
            return
        write_atomically(self.folder / f"mined-seed{seed}.yaml", text.encode())

    def plot(self) -> None:
        from semc.train import plots

        plots.learning_curves(self._experiment, self.folder / "curves.png")
        plots.comparison(self._experiment, self.folder / "comparison.png")
        splits = self._experiment.splits
        if len(splits.train.feature_names) == 2 and not (
            splits.given.any() or splits.constraint.signature.derived
        ):
            plots.decision_regions(splits, self._first_models, self.folder / "regions.png")
