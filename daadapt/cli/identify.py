"""The `identify` verb."""

from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.options import Number
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, at_most_one, given_options

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source


@click.command("identify", cls=Verb)
@click.argument("model")
@click.argument("enrol", type=SOURCE)
@click.argument("test", type=SOURCE)
@click.argument("names")
@click.option(
    "--spk2utt",
    metavar="MAP",
    help="The speakers of the ENROL vectors; utt2spk will do. Without it, each is a speaker.",
)
@click.option(
    "--fa-rate",
    type=Number(1e-9, 0.5),
    default=0.01,
    help="The share of strangers who may get a name.",
)
@click.option("--threshold", type=Number(), help="Give a name at this score or above, instead.")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="K",
    help="Add the K best speakers, each with its score. This works without a threshold too.",
)
@allow_commands_option
def command(
    model: str, enrol: Source, test: Source, names: str, spk2utt: str | None, **options: Any
) -> None:
    """Name the enrolled speaker of each test vector, or `unknown`.

    NAMES gets a line `test name score` for each TEST vector, in their order. The threshold allows
    for the number of enrolled speakers. It comes from the model's thresholds and from the enrolled
    speakers' scores against each other, so enrol each person under one name. MODEL may be `cosine`.

    A test vector that is also enrolled is scored against its speaker's other vectors only.

    \b
    Example:
      daadapt identify --spk2utt spk2utt adapted.h5 enrol.npz test.npz names
    """
    at_most_one("fa_rate", "threshold")
    options["fa_rate"] = given_options().get("fa_rate")

    from daadapt import Backend
    from daadapt.io.names import read_gallery, write_names
    from daadapt.io.outputs import Output, check_names_output, check_outputs
    from daadapt.io.streams.specifiers import table_target
    from daadapt.io.vectors import read_chunks

    check_outputs((table_target(names), Output.NAMES))
    back_end = Backend.load(model)
    if test == enrol:
        enrol = test = enrol.kept()  # a pipe can be read only once
    vectors, speakers = read_gallery(enrol, spk2utt, back_end.model.input_dim)
    check_names_output(table_target(names), speakers)
    gallery = back_end.gallery(vectors, speakers, **options)
    chunks = read_chunks(test, dim=back_end.model.input_dim)
    found = ((chunk.ids, gallery.identify(chunk.values)) for chunk in chunks)
    write_names(names, found, with_candidates=bool(options["top"]))
