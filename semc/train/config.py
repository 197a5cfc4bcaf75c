"""What an experiment is made of. docs/training.md describes each key."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, NewType

from semc.formats.tables.options import TableOptions
from semc.train import MethodName


class Bounds(NamedTuple):
    holds: Callable[[float], bool]
    text: str


Count = Annotated[int, Bounds(lambda value: value >= 1, "at least 1")]
Seed = Annotated[int, Bounds(lambda value: 0 <= value < 2**31, "from 0 to 2147483647")]
Amount = Annotated[float, Bounds(lambda value: value >= 0, "0 or more")]
Positive = Annotated[float, Bounds(lambda value: value > 0, "above 0")]
Fraction = Annotated[float, Bounds(lambda value: 0 <= value < 1, "at least 0 and below 1")]
Separator = NewType("Separator", str)

Activation = Literal["relu", "tanh", "sigmoid"]
StopOn = Literal["loss", "accuracy", "exact_match", "auprc", "last"]


@dataclass(frozen=True)
class DataConfig:
    kind: Literal["table", "blobs", "grid", "rankings", "hierarchy"] = "table"
    path: Path | None = None
    validation_path: Path | None = None
    test_path: Path | None = None
    header: bool | None = None
    separator: Separator | None = None
    quotes: bool | None = None
    skip_empty_rows: bool = False
    validation: Fraction = 0.2
    test: Fraction = 0.2
    group: str | None = None
    features: tuple[str, ...] | None = None
    evidence: tuple[str, ...] = ()
    nonempty: bool = False
    unscored: tuple[str, ...] = ()
    standardize: bool = True
    keep_labels: Count | None = None
    rows: Count = 2000
    items: tuple[Count, ...] = (4, 6, 9, 10)
    seed: Seed = 0
    resample: bool = False

    @property
    def table_options(self) -> TableOptions:
        return TableOptions(self.header, self.separator, self.quotes, self.skip_empty_rows)


@dataclass(frozen=True)
class NetworkConfig:
    hidden: tuple[Count, ...] = (128, 128)
    activation: Activation = "relu"
    features_per_variable: Count | None = None  # then one network serves each variable in turn
    dropout: Fraction = 0.0
    input_noise: Amount = 0.0
    dtype: Literal["float32", "float64"] = "float32"


@dataclass(frozen=True)
class OptimizerConfig:
    name: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: Positive = 0.003
    score_learning_rate: Positive = 0.05
    weight_decay: Amount = 0.0
    schedule: Literal["constant", "cosine"] = "constant"
    averaging: Fraction = 0.0


@dataclass(frozen=True)
class TrainingConfig:
    epochs: Count = 100
    batch_size: Count | None = 64  # None: every row at once
    stop_on: StopOn = "loss"
    validate_every: Count = 1
    patience: Count | None = None
    refit: bool = False
    check_gradient: bool = False
    report_epochs: tuple[Count, ...] = ()


@dataclass(frozen=True)
class MethodConfig:
    weight: Amount = 0.5
    entropy_weight: Amount = 0.1
    logic: Literal["product", "godel", "lukasiewicz"] = "product"
    decode: bool = False
    circuit: Literal["mixture", "edges", "sets"] = "mixture"
    components: Count = 4
    stop_on: StopOn | None = None


METHOD_KEYS: dict[MethodName, tuple[str, ...]] = {
    "baseline": ("decode", "stop_on"),
    "semantic": ("weight", "decode", "stop_on"),
    "entropy": ("weight", "entropy_weight", "decode", "stop_on"),
    "fuzzy": ("weight", "logic", "decode", "stop_on"),
    "layer": ("stop_on",),
    "spl": ("circuit", "components", "stop_on"),
    "max": ("stop_on",),
}
Methods = dict[MethodName, MethodConfig]


@dataclass(frozen=True)
class Config:
    data: DataConfig = DataConfig()
    constraint: Path | None = None
    mine: bool = False
    network: NetworkConfig = NetworkConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    training: TrainingConfig = TrainingConfig()
    methods: Methods = field(default_factory=dict)
    seeds: Count = 3


BLOBS = Config(
    data=DataConfig(kind="blobs", standardize=False, resample=True),
    network=NetworkConfig(hidden=(16,), activation="tanh", dtype="float64"),
    optimizer=OptimizerConfig(name="sgd", learning_rate=0.5),
    training=TrainingConfig(
        epochs=800, batch_size=None, stop_on="last", check_gradient=True, report_epochs=(1, 100, 400, 800)
    ),
    methods={"baseline": MethodConfig(), "semantic": MethodConfig(weight=0.5)},
    seeds=1,
)
