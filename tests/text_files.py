"""A fixture for the tests of text tables."""

import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file, exactly, and returns its path."""

    def write(text, name="table"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(tmp_path / name)

    return write
