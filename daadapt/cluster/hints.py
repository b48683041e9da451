"""What the user knows of the pool: some speakers, groups that share one, and domains."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Ints
from daadapt.cluster.pool import renumbered
from daadapt.errors import DaadaptError


@dataclass(frozen=True, eq=False)
class Hints:
    """Each has a number for each vector, or -1."""

    speakers: Ints
    groups: Ints
    domains: Ints

    @classmethod
    def of(
        cls,
        count: int,
        speakers: Ints | None = None,
        groups: Ints | None = None,
        domains: Ints | None = None,
    ) -> Self:
        """A labelled vector passes its speaker on to the rest of its group."""
        speakers, groups, domains = (
            np.full(count, -1) if one is None else one for one in (speakers, groups, domains)
        )
        if domains.max() == 0:  # with one domain named, the other vectors are the second
            domains = domains + 1
        known = (speakers >= 0) & (groups >= 0)
        of_group = np.full(groups.max() + 2, -1)  # the last place serves group -1
        of_group[groups[known]] = speakers[known]
        if len(split := np.flatnonzero(known & (of_group[groups] != speakers))):
            raise DaadaptError(
                f"vector {split[0] + 1} shares a same-speaker group with a vector of another "
                "label; mend one of the two"
            )
        return cls(np.where(speakers < 0, of_group[groups], speakers), groups, domains)

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(self.speakers[rows], self.groups[rows], self.domains[rows])

    def kept_apart(self, labels: Ints) -> Ints:
        """The clusters, split wherever they hold two labelled speakers or two groups."""
        for known in self.speakers, self.groups:
            labels = renumbered(labels * (int(known.max()) + 2) + known + 1)
        return labels

    @property
    def has_links(self) -> bool:
        return bool(self.speakers.max() >= 0 or self.groups.max() >= 0)

    def imposed_on(self, labels: Ints) -> Ints:
        """The clusters, changed as little as the hints allow. They keep their names."""
        labels = labels.astype(np.intp)
        if len(grouped := np.flatnonzero(self.groups >= 0)):
            labels[grouped] = _commonest(self.groups[grouped], labels[grouped])
        if len(pinned := np.flatnonzero(self.speakers >= 0)):
            speakers = self.speakers[pinned]
            wanted = _commonest(speakers, labels[pinned])
            # Of several speakers who want one cluster, all but one get a new one.
            has_won = _commonest(wanted, speakers) == speakers
            labels[pinned] = np.where(has_won, wanted, labels.max() + 1 + speakers)
        return labels


def _commonest(groups: Ints, values: Ints) -> Ints:
    """For each row, the commonest value in its group; on a tie, the one that comes first."""
    groups = renumbered(groups)
    pairs = groups * (int(values.max()) + 1) + values
    _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
    rising = firsts[np.lexsort((-firsts, counts, groups[firsts]))]
    winners = rising[np.flatnonzero(np.diff(groups[rising], append=-1))]
    return values[winners][groups]
