"""The papers' tables, from the sweeps' points."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import published
from records import DEFAULT_ADAPT, FIXED_ALPHA, TRUE_COUNT, Corpus, Point, best, where

from report.exhibits import FAILED, Exhibit, Row, cell

LINKAGES = {"score-averaging": "score averaging", "ivector-averaging": "i-vector averaging"}
DEY_BASELINES = {
    "ahc-ivector": "1: AHC, i-vector cosine",
    "ahc-plda-vector": "2: AHC, PLDA-vector cosine",
    "ahc-plda-scores": "3: AHC, PLDA scores",
}
DEY_PROPOSED = {
    "ib-zeroth": "IB, zeroth-order statistics",
    "ib-ivector": "IB, i-vector dot product",
    "ib-plda-vector": "IB, PLDA-vector dot product",
}
ORACLE_ALPHA = "oracle alpha"
ORACLE_BOTH = "oracle count and alpha"
TRUE_LABELS = "true speakers"
NO_ZEROTH = "missing: the in-domain folder has no zeroth.ark"
# Each interval's column, and its layout.
INTERVAL_COLUMNS = {
    "eer_percent": ("EER %", ".2f"),
    "min_dcf_0_01": ("minDCF(0.01)", ".3f"),
    "min_dcf_0_001": ("minDCF(0.001)", ".3f"),
    "eer_change": ("EER change", "+z.2f"),
}


@dataclass(frozen=True)
class _Experiment:
    points: Sequence[Point]

    def row(self, title: str, labels: str = "", paper: str = "", **wanted: object) -> Row:
        """The best of the wanted points. `labels` says which true labels the row depends on."""
        alpha = wanted.pop("alpha", None)
        found = [p for p in where(self.points, **wanted) if p.failure or alpha in (None, p.alpha)]
        point = best(found) if found else Point("", "")
        change, gap = (self._eer_change(p) for p in (point, self._model("in-domain")))
        row = {
            "system": title,
            "labels used": labels or "none",
            "clusters": cell(point.clusters, "d"),
            "alpha": cell(point.alpha),
            "EER %": cell(point.eer_percent, ".2f") or (FAILED if found else "missing"),
            "minDCF(0.01)": cell(point.min_dcf_0_01, ".3f"),
            "minDCF(0.001)": cell(point.min_dcf_0_001, ".3f"),
            "gap closed": cell(change / gap, "z.0%")
            if change is not None and gap and gap < 0
            else "",
            "published": paper,
            "note": f"failed: {point.failure}" if point.failure else NO_ZEROTH * (not found),
            "EER change": cell(change, "+z.2f"),
        }
        for name, (heading, layout) in INTERVAL_COLUMNS.items():
            span = point.intervals.get(name, [None, None])
            row[f"{heading} low"], row[f"{heading} high"] = (cell(end, layout) for end in span)
        if point.system == "out-of-domain":
            row |= {name: "" for name in row if name.startswith("EER change")}
        return row

    def _model(self, system: str) -> Point:
        return best(where(self.points, system=system))

    def _eer_change(self, point: Point) -> float | None:
        start = self._model("out-of-domain").eer_percent
        return None if start is None or point.eer_percent is None else point.eer_percent - start


def counts_table(corpus: Corpus) -> Exhibit:
    rows = [
        {
            "count": name,
            "here": cell(corpus.counts.get(name), "d") or "unknown",
            "papers": str(expected),
            "same": "yes" if corpus.counts.get(name) == expected else "no",
        }
        for name, expected in published.COUNTS.items()
    ]
    same = all(row["same"] == "yes" for row in rows)
    note = "Every count is the papers'." if same else "Some counts differ from the papers'."
    return Exhibit("counts", "Counts", note, rows)


def garcia_romero_tables(points: Sequence[Point]) -> list[Exhibit]:
    row = _Experiment(where(points, experiment="garcia-romero")).row
    gap = [
        row("out-of-domain PLDA and whitening", system="unadapted"),
        row("out-of-domain PLDA, in-domain whitening", system="out-of-domain"),
        row("in-domain PLDA and whitening", TRUE_LABELS, system="in-domain"),
    ]
    adapted = []
    for system, linkage in LINKAGES.items():
        stops = {"calibration": published.CALIBRATION_STOP, "likelihood": published.LIKELIHOOD_STOP}
        is_quoted = system == "score-averaging"
        for rule in (*stops, "silhouette"):
            title, paper = f"{linkage}, {rule} stop", stops.get(rule, "") * is_quoted
            adapted.append(row(title, ORACLE_ALPHA, paper, system=system, cut=rule))
            adapted.append(row(title, system=system, cut=rule, alpha=FIXED_ALPHA))
        adapted += [
            row(f"{linkage}, true count", ORACLE_BOTH, system=system, cut=TRUE_COUNT),
            row(
                f"{linkage}, best count", ORACLE_BOTH, published.BEST_CUT * is_quoted, system=system
            ),
        ]
    both = f"{TRUE_LABELS}, {ORACLE_ALPHA}"
    adapted += [
        row(
            "score averaging by the in-domain PLDA, true count", both, system="in-domain-clustering"
        ),
        row("supervised adaptation", both, system="supervised"),
        row("daadapt train-plda and adapt, no options", system=DEFAULT_ADAPT),
    ]
    return [
        Exhibit(
            "garcia-romero-table-1",
            "Table 1: the performance gap",
            "The gap is the fall in EER from the second row to the third, if there is one.",
            gap,
        ),
        Exhibit(
            "garcia-romero-systems",
            "Adapted systems",
            "The systems of Garcia-Romero et al. (2014). The silhouette stop is daadapt's, and "
            "the row with no options uses daadapt's training as well as its adaptation.",
            adapted,
        ),
    ]


def dey_tables(points: Sequence[Point], corpus: Corpus) -> list[Exhibit]:
    row = _Experiment(where(points, experiment="dey")).row

    def quoted(system: str) -> str:
        return "EER {:.1f}, minDCF {:.3f}".format(*published.DEY_RESULTS[system])

    def rows(systems: dict[str, str]) -> list[Row]:
        as_published = [
            row(f"{title}, best count", ORACLE_BOTH, quoted(system), system=system)
            for system, title in systems.items()
        ]
        return as_published + [
            row(f"{title}, silhouette stop", system=system, cut="silhouette", alpha=FIXED_ALPHA)
            for system, title in systems.items()
        ]

    scope = "Male in-domain speakers and male trials."
    if "male target trials" not in corpus.counts:
        scope = "All speakers and trials, not the paper's male subset: the data has no spk2gender."
    chosen = f"{scope} The paper chose the count and alpha on the trials, as the oracle rows do."
    absent = "" if where(points, system="ib-zeroth") else f" One system is {NO_ZEROTH}."
    gap = [
        row("out-of-domain PLDA", paper=quoted("out-of-domain"), system="out-of-domain"),
        row("in-domain PLDA", TRUE_LABELS, quoted("in-domain"), system="in-domain"),
    ]
    return [
        Exhibit(
            "dey-table-1",
            "Table 1: the performance gap",
            f"{scope} The paper names no prior for its minDCF.",
            gap,
        ),
        Exhibit("dey-table-2", "Table 2: average linkage", chosen, rows(DEY_BASELINES)),
        Exhibit(
            "dey-table-3",
            "Table 3: the information bottleneck",
            chosen + absent,
            rows(DEY_PROPOSED),
        ),
    ]


def points_table(points: Sequence[Point]) -> Exhibit:
    rows = [
        {
            name: value if isinstance(value, str) else cell(value)
            for name, value in asdict(point).items()
            if name != "intervals"
        }
        for point in points
    ]
    return Exhibit("points", "Every point", "", rows)
