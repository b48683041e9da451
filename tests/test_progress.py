import logging

from daadapt.backend.factors import cosine_factors
from daadapt.cluster.average.linkage import average_linkage


def test_a_long_clustering_reports_its_progress_in_plain_lines(rng, monkeypatch, caplog):
    monkeypatch.setattr("daadapt.progress.SECONDS_BETWEEN_LINES", 0)
    with caplog.at_level(logging.INFO, "daadapt.progress"):
        average_linkage(cosine_factors(rng.normal(size=(2000, 8))))
    lines = [record.getMessage() for record in caplog.records if record.name == "daadapt.progress"]
    assert any(line.endswith(": 100%") for line in lines)
