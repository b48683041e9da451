"""The `transform` verb."""

from typing import TYPE_CHECKING

import click

from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, reject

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
@click.option(
    "--spk2utt", metavar="MAP", help="Write a row for each speaker, as score-matrix enrols."
)
@allow_commands_option
def command(
    model: str, vectors: tuple[Source, ...], output: str, side: str, spk2utt: str | None
) -> None:
    """Write vectors whose dot product is the model's score.

    Put the enrol side in a vector database, and search it by inner product with the test side.
    Do not normalise either. OUT is written in the format that its name gives, as by `convert`.

    Rows have two dimensions more than the model's rank, or eight more if the model counts a
    speaker's enrolment vectors. Plain cosine adds none.

    \b
    Example:
      daadapt transform --side enrol adapted.h5 speakers.npz index.npz
    """
    if side == "test":
        reject("spk2utt", because="to --side test")

    import logging
    from functools import partial

    import numpy as np

    from daadapt import Backend
    from daadapt.io.enrolments import vectors_by_group
    from daadapt.io.labels import read_groups
    from daadapt.io.outputs import Output, check_outputs, sparing_inputs
    from daadapt.io.streams.specifiers import sources_name
    from daadapt.io.vectors import Vectors, read_chunks, read_vectors, write_vectors

    check_outputs((output, Output.VECTORS))
    back_end = Backend.load(model)
    dim = back_end.model.input_dim
    if spk2utt:
        groups, data = read_groups(spk2utt), read_vectors(vectors, dim=dim)
        members, speakers = vectors_by_group(data, sources_name(vectors), groups, spk2utt)
        chunks = iter([Vectors(list(groups), members)])  # with the ids of the rows to come
    else:
        chunks, speakers = read_chunks(vectors, dim=dim), None
    transform = partial(back_end.transform, side=side, dtype=np.float32, speakers=speakers)
    write_vectors(output, sparing_inputs(output, chunks, transform))
    logging.getLogger(__name__).info("wrote the %s side to %s", side, output)
