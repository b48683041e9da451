"""Many floats to and from text at once, several times faster than one by one."""

import numpy as np
from numpy.typing import NDArray

from daadapt.arrays import Floats

_MAX_WHOLE_DIGITS = 19  # what 64 bits hold
_MAX_PLACES = _MAX_WHOLE_DIGITS + len("-.")
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_MAX_PLACES)])

DIGITS = 7
_LOWEST_EXPONENT = -4  # below this, and from DIGITS up, %g uses scientific notation
_EXPONENTS = range(_LOWEST_EXPONENT, DIGITS)
_SCALES = np.array([10.0 ** (DIGITS - 1 - exponent) for exponent in _EXPONENTS])
_PREFIXES = np.array(
    [sign + ("0." + "0" * (-1 - e) if e < 0 else "") for sign in ("", "-") for e in _EXPONENTS], "S"
)


def parse_decimals(texts: NDArray[np.bytes_]) -> Floats:
    """Each text's value, or NaN. Exact up to 15 digits, and to within a last bit beyond."""
    places = np.ascontiguousarray(texts[:, None].view(np.uint8)[:, :_MAX_PLACES].T)
    negative = places[0] == ord("-")
    places[0] *= ~negative
    whole = np.zeros(len(texts), np.uint64)
    digit_count, point_count, decimals = np.zeros((3, len(texts)), np.uint8)
    for characters in places[places.any(axis=1)]:
        digits = characters - np.uint8(ord("0"))
        is_digit = digits < 10
        whole *= 1 + np.uint8(9) * is_digit
        whole += digits * is_digit
        digit_count += is_digit
        decimals += is_digit & (point_count > 0)
        point_count += characters == ord(".")
    values: Floats = whole / _POWERS_OF_TEN.take(decimals) * (1 - np.int8(2) * negative)

    plain = (digit_count + point_count + negative == np.strings.str_len(texts)) & (point_count < 2)
    others = np.flatnonzero(~plain | (digit_count == 0) | (digit_count > _MAX_WHOLE_DIGITS))
    values[others] = [_float_or_nan(text) for text in texts[others].tolist()]
    return values


def padded_decimals(values: Floats) -> NDArray[np.bytes_]:
    """What `%.7g` prints, with zero bytes among the characters that the caller must delete."""
    values = values.astype(np.float64)
    with np.errstate(all="ignore"):
        exponents = np.floor(np.log10(np.abs(values))).astype(np.int8)
        rows = np.clip(exponents, _LOWEST_EXPONENT, DIGITS - 1) - _LOWEST_EXPONENT
        scaled = np.abs(values) * _SCALES.take(rows)
        rest = np.rint(scaled).astype(np.uint32)
    plain = (scaled >= 10 ** (DIGITS - 1)) & (scaled < 10**DIGITS - 0.5)

    # After the prefix, each digit has a place, and so has a decimal point after it.
    places = np.empty((2 * DIGITS, len(values)), np.uint8)
    more_follow = np.zeros(len(values), bool)
    for place in reversed(range(DIGITS)):
        quotient = rest // 10
        digit, rest = (rest - 10 * quotient).astype(np.uint8), quotient
        places[2 * place + 1] = (more_follow & (exponents == place)) * np.uint8(ord("."))
        more_follow |= digit > 0
        places[2 * place] = (digit + ord("0")) * (more_follow | (exponents >= place))

    prefixes = _PREFIXES.take(rows + len(_EXPONENTS) * (values < 0))
    characters = np.hstack([prefixes[:, None].view(np.uint8), places.T])
    texts = np.ascontiguousarray(characters).view(f"S{characters.shape[1]}")[:, 0]
    texts[~plain] = [b"%.*g" % (DIGITS, value) for value in values[~plain].tolist()]
    return texts


def _float_or_nan(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
