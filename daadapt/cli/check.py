"""The `check` verb."""

from typing import TYPE_CHECKING

import click

from daadapt.cli.verb import SOURCE, Verb, allow_commands_option

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source

STATUS_IF_BROKEN = 3


@click.command("check", cls=Verb)
@click.argument("model")
@click.argument("vectors", nargs=-1, required=True, type=SOURCE)
@click.option("--json", "as_json", type=bool, default=False, help="Print one line of JSON.")
@click.option(
    "--write-junk",
    metavar="FILE",
    help="Write `id junk` for each vector that looks like silence or noise.",
)
@allow_commands_option
def command(model: str, vectors: tuple[Source, ...], as_json: bool, write_junk: str | None) -> int:
    """Say whether a model's thresholds hold on unlabelled vectors.

    It prints the false-accept rate to expect at each threshold, a verdict, and what to do. The
    exit status is 3 if the thresholds do not hold. It is 0 if they do, or if the speakers are too
    few to tell.

    \b
    Example:
      daadapt check adapted.h5 this_week.npz
    """
    import json

    import numpy as np

    from daadapt import Backend
    from daadapt.io.ids import samples
    from daadapt.io.labels import write_labels
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import table_target
    from daadapt.io.vectors import read_vectors

    check_outputs((write_junk and table_target(write_junk), Output.JUNK))
    back_end = Backend.load(model)
    data = read_vectors(vectors, dim=back_end.model.input_dim)
    found = back_end.check(data.values)
    junk = [data.ids[row] for row in found.junk]
    if write_junk:
        write_labels(write_junk, junk, ["junk"] * len(junk))
    if as_json:
        rates = {np.format_float_positional(rate): one for rate, one in found.fa_rates.items()}
        facts = {"vectors": len(data), **vars(found), "fa_rates": rates, "junk": len(junk)}
        click.echo(json.dumps(facts))
    else:
        if found.fa_rates:
            click.echo("threshold  promised FA %  expected FA %")
        for rate, expected in found.fa_rates.items():
            click.echo(f"{back_end.thresholds[rate]:9.4g}{100 * rate:15g}{100 * expected:15.2g}")
        click.echo("\n".join([found.verdict, *found.advice]))
        if junk:
            click.echo(f"They include {samples(junk)}; --write-junk lists them all.")
    return STATUS_IF_BROKEN if found.holds is False else 0
