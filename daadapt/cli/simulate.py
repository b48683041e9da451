"""The `simulate` verb."""

import logging

import click

from daadapt.cli.options import Number
from daadapt.cli.verb import PAPERS, Verb

log = logging.getLogger(__name__)

VECTOR_COUNT = click.IntRange(8, 50_000_000)


SECTIONS = {
    "Options for exact sizes, whatever the scale": (
        "out_domain_vectors",
        "in_domain_vectors",
        "eval_vectors",
        "num_trials",
    ),
    PAPERS: ("preset", "num_gauss"),
}


@click.command("simulate", cls=Verb, sections=SECTIONS)
@click.argument("folder", metavar="DIR")
@click.option(
    "--scale",
    type=Number(0.001, 500),
    default=1.0,
    help="Speakers, vectors and trials, as a multiple of the challenge's.",
)
@click.option("--dim", type=click.IntRange(2, 4096), default=600, help="The vectors' dimension.")
@click.option("--seed", "--srand", type=click.IntRange(0), default=0, help="Picks the corpus.")
@click.option(
    "--preset",
    type=click.Choice(["challenge", "gaussian"]),
    default="challenge",
    help="challenge has heavy tails, as speech does. gaussian gives scores on which "
    "`cluster-ahc --stop calibration` works.",
)
@click.option("--out-domain-vectors", type=VECTOR_COUNT)
@click.option("--in-domain-vectors", type=VECTOR_COUNT)
@click.option("--eval-vectors", type=VECTOR_COUNT)
@click.option("--num-trials", type=click.IntRange(100, 250_000_000))
@click.option(
    "--num-gauss",
    type=click.IntRange(0, 4096),
    default=128,
    help="The dimension of in_domain/zeroth.ark; 0 leaves the file out.",
)
def command(
    folder: str,
    scale: float,
    dim: int,
    seed: int,
    preset: str,
    out_domain_vectors: int | None,
    in_domain_vectors: int | None,
    eval_vectors: int | None,
    num_trials: int | None,
    num_gauss: int,
) -> None:
    """Write a simulated corpus with a domain gap.

    By default it has the size of the 2013 domain adaptation challenge: 33,039 out-of-domain and
    36,470 in-domain vectors, and 416,119 trials. DIR gets out_domain/, in_domain/ and eval/, each
    with vectors.ark, utt2spk and spk2gender, and eval/trials. DIR must be new, empty, or an
    earlier simulated corpus.

    \b
      daadapt simulate --scale 0.15 --dim 100 data/small
      recipes/adapt/run.sh data/small exp/small
    """
    from dataclasses import replace
    from pathlib import Path

    from daadapt.io.corpus import write_corpus
    from daadapt.simulate import CHALLENGE, PRESETS, simulate

    sizes = CHALLENGE.scaled(scale)
    if num_trials:
        sizes = replace(
            CHALLENGE.with_trials(num_trials),
            out_domain=sizes.out_domain,
            in_domain=sizes.in_domain,
        )
    if out_domain_vectors:
        sizes = replace(sizes, out_domain=CHALLENGE.out_domain.with_vectors(out_domain_vectors))
    if in_domain_vectors:
        sizes = replace(sizes, in_domain=CHALLENGE.in_domain.with_vectors(in_domain_vectors))
    if eval_vectors:
        sizes = replace(sizes, evaluation=CHALLENGE.evaluation.with_vectors(eval_vectors))

    corpus = simulate(sizes, dim, seed, PRESETS[preset])
    settings = dict(sorted(click.get_current_context().params.items()))
    del settings["folder"]
    write_corpus(Path(folder), corpus, num_gauss, settings)
    log.info(
        "wrote %d out-of-domain, %d in-domain and %d evaluation vectors and %d trials, "
        "all simulated, to %s",
        *(len(part.labels) for part in (corpus.out_domain, corpus.in_domain, corpus.evaluation)),
        len(corpus.enrol),
        folder,
    )
