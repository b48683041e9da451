"""How many speakers, vectors and trials a simulated corpus has."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Size:
    """Counts for one part of the corpus, each as (male, female)."""

    speakers: tuple[int, int]
    vectors: tuple[int, int]

    def scaled(self, factor: float) -> Self:
        speakers = _scaled(self.speakers, factor, at_least=2)
        male, female = _scaled(self.vectors, factor)
        return type(self)(speakers, (max(male, 2 * speakers[0]), max(female, 2 * speakers[1])))

    def with_vectors(self, count: int) -> Self:
        return self.scaled(count / sum(self.vectors))


@dataclass(frozen=True)
class Sizes:
    """The challenge's counts, but for the out-of-domain genders and the evaluation vectors."""

    out_domain: Size = Size((1_460, 1_654), (15_490, 17_549))
    in_domain: Size = Size((1_115, 2_675), (13_628, 22_842))
    evaluation: Size = Size((280, 320), (2_800, 3_200))
    targets: tuple[int, int] = (3_465, 3_704)
    nontargets: tuple[int, int] = (175_873, 233_077)

    def scaled(self, factor: float) -> Self:
        return replace(
            self.with_trials(round(factor * self.trials)),
            out_domain=self.out_domain.scaled(factor),
            in_domain=self.in_domain.scaled(factor),
        )

    @property
    def trials(self) -> int:
        return sum(self.targets) + sum(self.nontargets)

    def with_trials(self, count: int) -> Self:
        factor = count / self.trials
        targets = _scaled(self.targets, factor, at_least=1)
        rest = (count - sum(targets)) / sum(self.nontargets)
        # Target pairs grow with the vectors and non-target pairs with their square.
        evaluation = self.evaluation.scaled(max(factor, factor**0.5))
        nontargets = _scaled(self.nontargets, rest, at_least=1)
        return replace(self, evaluation=evaluation, targets=targets, nontargets=nontargets)


CHALLENGE = Sizes()


def _scaled(counts: tuple[int, int], factor: float, at_least: int = 0) -> tuple[int, int]:
    """Both counts times `factor`, rounded so that their sum is the rounded total."""
    male = round(counts[0] * factor)
    return max(male, at_least), max(round(sum(counts) * factor) - male, at_least)
