"""Imports run in the order that the README gives."""

import re
from pathlib import Path

import daadapt

LAYERS = [
    "cli",
    "io",
    "simulate",
    "service",
    "adapt",
    "cluster",
    "plda",
    "calibration",
    "backend",
    "evaluation",
]


def test_no_package_imports_an_earlier_one():
    root = Path(daadapt.__file__).parent
    assert {path.parent.name for path in root.glob("*/__init__.py")} == set(LAYERS)
    for path in root.glob("*.py"):
        if path.stem not in ("__init__", "__main__", "api"):
            assert not set(re.findall(r"from daadapt\.(\w+)", path.read_text())) & set(LAYERS)
    for place, layer in enumerate(LAYERS):
        for path in (root / layer).rglob("*.py"):
            imported = re.findall(r"(?:from|import) daadapt\.(\w+)", path.read_text())
            assert not set(imported) & set(LAYERS[:place]), path
