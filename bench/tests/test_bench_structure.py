"""Includes go one way, between modules and between folders. A module is a header with its source file."""

import graphlib
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"


def module(path):
    return path.with_suffix("")


def folder(path):
    return path.parent if path.parent.name else module(path)


def layers(root, part_of):
    """The parts, lowest first. Raises CycleError, which names the cycle, if there is no such order."""
    sorter = graphlib.TopologicalSorter()
    for path in root.rglob("*.[ch]"):
        own = part_of(path.relative_to(root))
        for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            assert (root / name).is_file(), f"{path} must name {name} by its path from {root}"
            sorter.add(own, *{part_of(Path(name))} - {own})
    return list(sorter.static_order())


@pytest.mark.parametrize("part_of", [module, folder])
def test_includes_form_no_cycle(part_of):
    assert layers(SOURCE, part_of)[-1].stem == "main"


@pytest.mark.parametrize("part_of", [module, folder])
def test_a_cycle_is_noticed(tmp_path, part_of):
    for own, other in [("a", "b"), ("b", "a")]:
        (tmp_path / own).mkdir()
        (tmp_path / own / "x.h").touch()
        (tmp_path / own / "x.c").write_text(f'#include "{other}/x.h"\n')
    with pytest.raises(graphlib.CycleError):
        layers(tmp_path, part_of)
