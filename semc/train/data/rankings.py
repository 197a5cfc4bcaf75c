"""Predicting how someone orders some items from how they order the others."""

from pathlib import Path

import numpy as np

from semc.errors import Place
from semc.formats.stored import read_stored
from semc.formats.tables.examples import Examples
from semc.logic.builders import permutation
from semc.logic.declarations import array
from semc.train.config import DataConfig
from semc.train.data.data_set import DataSet

_ITEMS, _TRAITS, _NOISE = 10, 3, 0.4


def data_set(config: DataConfig) -> DataSet:
    file = str(config.path or "the generated rankings")
    orders = read_soc(config.path) if config.path else _generate(config)
    items = range(1, orders.shape[1] + 1)
    shown = [item for item in items if item not in config.items]
    if not shown or not config.items or len(shown) + len(config.items) != len(items):
        raise Place(file).error(f"data.items must be some, and not all, of the items 1 to {len(items)}")
    rank = array("rank", len(config.items), len(config.items))
    rows = Examples(
        file,
        tuple(f"item{item}_place{place}" for item in shown for place in range(len(shown))),
        _item_by_place(orders, shown).astype(np.float64),
        tuple(variable.name for variable in rank.flat),
        _item_by_place(orders, list(config.items)),
    )
    return DataSet(rows, {"ranking": permutation(rank)})


def read_soc(path: Path) -> np.ndarray:
    """Each line's items, numbered from 1, best first. Both of PrefLib's layouts are read."""
    numbered = enumerate(map(str.strip, read_stored(path).text.split("\n")), 1)
    lines = [(number, line) for number, line in numbered if line and line[0] != "#"]
    width, orders = None, []
    if lines and lines[0][1].isdecimal():  # the old layout: the item count, the items, the totals
        width = int(lines[0][1])
        lines = lines[width + 2 :]
    for number, line in lines:
        place = Place(str(path), number)
        try:
            _, *order = map(int, line.replace(":", ",", 1).split(","))
        except ValueError:
            raise place.error("expected a count, then every item with no ties, as in '3: 2,1,3'") from None
        width = width or len(order)
        if not order or sorted(order) != list(range(1, width + 1)):
            raise place.error(f"expected each of the items 1 to {width} once")
        orders.append(order)
    if not orders:
        raise Place(str(path)).error("the file has no rankings")
    return np.array(orders)


def _generate(config: DataConfig) -> np.ndarray:
    """People rank items by how well the items' traits suit their taste, with noise."""
    rng = np.random.default_rng(config.seed)
    traits, tastes = rng.normal(size=(_TRAITS, _ITEMS)), rng.normal(size=(config.rows, _TRAITS))
    return np.argsort(-rng.normal(tastes @ traits, _NOISE), axis=1) + 1


def _item_by_place(orders: np.ndarray, items: list[int]) -> np.ndarray:
    among = orders[np.isin(orders, items)].reshape(len(orders), 1, len(items))
    return (among == np.array(items)[:, None]).reshape(len(orders), -1).astype(np.int8)
