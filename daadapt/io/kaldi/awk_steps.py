"""The steps that no Kaldi program has, as awk on a text archive."""

from dataclasses import replace

from daadapt.backend.model import Model
from daadapt.backend.preprocessing import JoinGroups, LengthNormalise

# A line is `key [ x1 x2 ... ]`, so the values start in field 3. awk has exp but no tanh.
_PROGRAM = """\
# From daadapt: moves two groups of vectors, which may be channels, almost onto each other.
BEGIN {{
  CONVFMT = "%.9g"
{parameters}
}}
{{
  t = {start:.17g}
  for (i = 3; i < NF; i++) t += weight[i] * $i
  sign = t < 0 ? -1 : 1
  decay = exp(-2 * {steepness:.17g} * sign * t)
  move = {rest:.17g} + {gap:.17g} * sign * (1 - decay) / (1 + decay) - t
  for (i = 3; i < NF; i++) $i += move * direction[i]
  print
}}
"""
LENGTHENING_PROGRAM = b"""\
# From daadapt: scales up each vector whose mean square is below 1.
BEGIN { CONVFMT = "%.9g" }
{
  sum = 0
  for (i = 3; i < NF; i++) sum += $i * $i
  if (sum > 0 && sum < NF - 3) for (i = 3; i < NF; i++) $i *= sqrt((NF - 3) / sum)
  print
}
"""


def split_joins(model: Model) -> tuple[Model, list[JoinGroups]]:
    """The model without the joins that end its chain, and those joins for Kaldi's vectors."""
    chain, joins = list(model.chain), list[JoinGroups]()
    while chain and isinstance(last := chain[-1], JoinGroups):
        joins.insert(0, last)
        chain.pop()
    if chain and isinstance(last := chain[-1], LengthNormalise):
        scale = last.length / model.plda.dim**0.5  # Kaldi normalises to sqrt(dimension)
        joins = [
            replace(join, direction=join.direction / scale, weights=join.weights * scale)
            for join in joins
        ]
    return replace(model, chain=tuple(chain)), joins


def awk_program(join: JoinGroups) -> bytes:
    parameters = "\n".join(
        f"  weight[{field}] = {weight:.17g}; direction[{field}] = {direction:.17g}"
        for field, (weight, direction) in enumerate(
            zip(join.weights, join.direction, strict=True), 3
        )
    )
    return _PROGRAM.format(
        parameters=parameters,
        start=-join.middle,
        steepness=join.STEEPNESS,
        rest=join.rest,
        gap=join.gap,
    ).encode()
