"""Configs in YAML. The types of the config classes say what each key may hold."""

import math
from collections.abc import Collection
from dataclasses import asdict, is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import yaml

from semc.errors import InputError, Place, suggestion
from semc.formats.language.yaml_tree import Document, Entry
from semc.formats.stored import read_stored
from semc.formats.tables.options import separator_named
from semc.train.config import METHOD_KEYS, Config, MethodConfig, Methods, Separator

_NULLS = ("", "~", "null")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


def read_config(path: Path) -> Config:
    """Paths in the file are relative to its folder."""
    document = Document(read_stored(path).text, str(path))
    config = _Reader(document, path.parent).section(document.root, Config())
    if not config.methods:
        raise Place(str(path)).error("no 'methods' key: write, for example, 'methods: [baseline, semantic]'")
    return config


def with_setting(config: Config, setting: str) -> Config:
    """Apply a setting such as `training.epochs=50`."""
    key, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"--set {setting}: expected KEY=VALUE, as in training.epochs=50")
    for name in reversed(key.split(".")):
        value = f"{{{name}: {value}}}"
    document = Document(value, f"--set {setting}")
    return _Reader(document, Path()).section(document.root, config)


def config_text(config: Config) -> str:
    """YAML with every key spelt out, which reads back as the same experiment from any folder."""
    tree = asdict(config)
    tree["methods"] = {
        name: {key: tree["methods"][name][key] for key in METHOD_KEYS[name]} for name in config.methods
    }
    return yaml.safe_dump(_plain(tree), sort_keys=False, allow_unicode=True)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return str(value.resolve()) if isinstance(value, Path) else value


class _Reader:
    def __init__(self, document: Document, folder: Path) -> None:
        self.document, self.folder = document, folder

    def section(self, entry: Entry, base: Any, keys: Collection[str] | None = None) -> Any:
        """A copy of `base` with the entry's keys replaced."""
        if _is_null(entry):
            return base
        kinds, changes = get_type_hints(type(base), include_extras=True), {}
        keys = keys or kinds
        for key, value in self.document.mapping(entry, f"keys among {', '.join(keys)}").values():
            name = self._choice(key, keys, "key")
            if name in changes:
                raise self.document.place(key).error(f"{name!r} is given twice")
            if is_dataclass(kinds[name]):
                changes[name] = self.section(value, getattr(base, name))
            elif kinds[name] == Methods:
                changes[name] = self._methods(value, base.methods)
            else:
                changes[name] = self._value(value, kinds[name], name)
        return replace(base, **changes)

    def _methods(self, entry: Entry, known: Methods) -> Methods:
        """A list chooses the methods, and a mapping adds to them."""
        if entry.kind == "list" and entry.items:
            names = [self._choice(item, METHOD_KEYS, "method") for item in entry.items]
            return {name: known.get(name, MethodConfig()) for name in names}
        methods = dict(known)
        for key, value in self.document.mapping(entry, "methods, as in [baseline, semantic]").values():
            name = self._choice(key, METHOD_KEYS, "method")
            methods[name] = self.section(value, known.get(name, MethodConfig()), METHOD_KEYS[name])
        return methods

    def _choice(self, entry: Entry, choices: Collection[str], what: str) -> Any:
        text = self.document.text(entry, f"one {what}")
        if text.lower() not in choices:
            hint = suggestion(text, choices) or f"; choose from {', '.join(choices)}"
            raise self.document.place(entry).error(f"unknown {what} {text!r}{hint}")
        return text.lower()

    def _value(self, entry: Entry, kind: Any, name: str) -> Any:
        place, parts = self.document.place(entry), get_args(kind)
        if type(None) in parts:
            return None if _is_null(entry) else self._value(entry, parts[0], name)
        if get_origin(kind) is tuple:
            if entry.kind != "list":
                raise place.error(f"{name} must be a list, in square brackets")
            return tuple(self._value(item, parts[0], name) for item in entry.items)
        if get_origin(kind) is Literal:
            return self._choice(entry, parts, name)
        text = self.document.text(entry, f"one value for {name}")
        if get_origin(kind) is Annotated:
            number_type, allowed = parts
            try:
                number = number_type(text)
                if math.isfinite(number) and allowed.holds(number):
                    return number
            except (ValueError, OverflowError):
                pass
            what = "a whole number" if number_type is int else "a number"
            raise place.error(f"{name} must be {what}, {allowed.text}, and is {text!r}")
        if kind is Separator:
            try:
                return separator_named(text)
            except InputError as error:
                raise place.error(str(error)) from None
        if kind is bool:
            if text.lower() not in _TRUTHS:
                raise place.error(f"{name} must be true or false, and is {text!r}")
            return _TRUTHS[text.lower()]
        return self.folder / text if kind is Path else text


def _is_null(entry: Entry) -> bool:
    return entry.kind == "text" and entry.text in _NULLS
