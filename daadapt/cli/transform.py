"""The `transform` verb."""

from typing import TYPE_CHECKING

import click

from daadapt.cli.verb import SOURCE, Verb, allow_commands_option

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source


@click.command("transform", cls=Verb)
@click.argument("model")
@click.argument("vectors", nargs=-1, required=True, type=SOURCE)
@click.argument("output", metavar="OUT")
@click.option(
    "--side",
    type=click.Choice(["enrol", "test"]),
    required=True,
    help="enrol for the vectors to store, test for the queries.",
)
@allow_commands_option
def command(model: str, vectors: tuple["Source", ...], output: str, side: str) -> None:
    """Write vectors whose dot product is the model's score.

    Put the enrol side in a vector database, and search it by inner product with the test side.
    Do not normalise either. OUT is written in the format that its name gives, as by `convert`.

    \b
    Example:
      daadapt transform --side enrol adapted.h5 speakers.npz index.npz
    """
    import logging

    import numpy as np

    from daadapt import Backend
    from daadapt.io.outputs import Output, check_outputs, sparing_inputs
    from daadapt.io.vectors import read_chunks, write_vectors

    check_outputs((output, Output.VECTORS))
    back_end = Backend.load(model)
    chunks = read_chunks(vectors, dim=back_end.model.input_dim)
    mapped = sparing_inputs(output, chunks, lambda rows: back_end.transform(rows, side, np.float32))
    write_vectors(output, mapped)
    logging.getLogger(__name__).info("wrote the %s side to %s", side, output)
