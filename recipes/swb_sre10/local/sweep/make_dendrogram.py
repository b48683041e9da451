"""Clusters a set once, and tries several stopping rules on the result."""

from pathlib import Path

import click
from records import write_record

from daadapt.cli.cluster_options import read_inputs
from daadapt.cli.verb import Verb
from daadapt.cluster.methods import Ahc, Bottleneck, Method, cluster
from daadapt.errors import DaadaptError
from daadapt.io.dendrograms import SavedDendrogram, write_dendrogram
from daadapt.io.option_files import read_method
from daadapt.io.streams.specifiers import parse_source
from sweep.cuts import apply_rules
from sweep.options import PATH


@click.command(cls=Verb)
@click.argument("verb", type=click.Choice(["cluster-ahc", "cluster-ib"]))
@click.argument("conf")
@click.argument("vectors")
@click.argument("dendrogram", type=PATH)
@click.argument("failures", type=PATH)
@click.option("--model", metavar="MODEL")
@click.option("--rules", default="", help="Stopping rules, with spaces between them.")
def main(
    verb: str,
    conf: str,
    vectors: str,
    dendrogram: Path,
    failures: Path,
    model: str | None,
    rules: str,
) -> None:
    """Cluster VECTORS as `daadapt VERB --config CONF` does.

    DENDROGRAM gets each rule's count, and FAILURES the reason of each rule that gave none.
    """
    method: Method = (
        read_method(conf, Bottleneck) if verb == "cluster-ib" else read_method(conf, Ahc)
    )
    if isinstance(method, Bottleneck) and method.refine_passes:
        raise DaadaptError(f"{conf}: the sweeps cut saved dendrograms, so set --refine-passes=0")
    back_end, data = read_inputs([parse_source(vectors)], model)
    clustering = cluster(method, back_end, data.values)
    stops = apply_rules(clustering, rules.split())
    write_record(failures, stops.failures)
    write_dendrogram(dendrogram, SavedDendrogram(data.ids, clustering.dendrogram, stops.counts))


if __name__ == "__main__":
    main()
