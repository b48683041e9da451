"""Importing `in_tmp_path` makes each test of a module run in an empty folder of its own."""

import pytest


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
