import numpy as np
import pytest

from daadapt.io.text.decimals import padded_decimals, parse_decimals

EDGES = [0, -0.0, 1, 10, 0.5, 120000, 1e6, 1e7, 9999999.6, 0.99999996, 1e-4, 9.9999e-5, 1e30]


@pytest.fixture
def values(rng):
    return np.r_[EDGES, rng.normal(size=20000) * 10.0 ** rng.integers(-9, 10, 20000)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_formatting_equals_printf(values, dtype):
    values = np.r_[values, np.nan, -np.inf].astype(dtype)
    texts = [text.replace(b"\0", b"") for text in padded_decimals(values).tolist()]
    assert texts == [b"%.7g" % value for value in values.tolist()]


@pytest.mark.parametrize(
    ("form", "tolerance"),
    [(b"%.7g", 0), (b"%.4f", 0), (b"%+.3e", 0), (b"%r", 3e-16), (b"%.25f", 0)],
)
def test_parsing_equals_float(values, form, tolerance):
    texts = [form % value for value in values.tolist()]
    parsed = parse_decimals(np.array(texts))
    np.testing.assert_allclose(parsed, [float(text) for text in texts], rtol=tolerance)


def test_malformed_numbers_are_nan():
    texts = [b"-", b".", b"-.", b"1.2.3", b"--1", b"1-", b"1,5", b"1e", b"0x10", b"1" * 30 + b"x"]
    assert np.isnan(parse_decimals(np.array(texts))).all()
