"""Many floats as text at once: what `%.7g` prints, several times faster."""

import numpy as np
from numpy.typing import NDArray

from daadapt.arrays import Floats

DIGITS = 7
_LOWEST_EXPONENT = -4  # below this, and from DIGITS up, %g uses scientific notation
_EXPONENTS = range(_LOWEST_EXPONENT, DIGITS)
_SCALES = np.array([10.0 ** (DIGITS - 1 - exponent) for exponent in _EXPONENTS])
_PREFIXES = np.array(
    [sign + ("0." + "0" * (-1 - e) if e < 0 else "") for sign in ("", "-") for e in _EXPONENTS], "S"
)


def padded_decimals(values: Floats) -> NDArray[np.bytes_]:
    """Each value's text, with zero bytes among its characters that the caller must delete."""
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
