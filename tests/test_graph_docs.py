"""The examples of docs/graphs.md run, and the terrain example learns."""

import json

import pytest
import test_docs


def test_the_page_runs(tmp_path, monkeypatch):
    pytest.importorskip("networkx")
    test_docs.test_the_examples_of_a_page_run_in_order("docs/graphs.md", tmp_path, monkeypatch)


def test_the_terrain_example_learns_costs_from_paths():
    found = json.loads(test_docs.example("torch_terrain.py", "--side", "6", "--rows", "1000"))
    assert found["valid"] == 1 and found["optimal"] > 0.8
