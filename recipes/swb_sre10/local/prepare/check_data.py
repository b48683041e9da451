"""Checks that the prepared sets fit together, and compares their counts with the papers'."""

from dataclasses import asdict
from pathlib import Path

import click
from published import COUNTS
from records import Corpus, write_record
from report.tables import counts_table

from daadapt.cli.verb import Verb
from daadapt.errors import DaadaptError
from daadapt.io.labels import read_labels
from daadapt.io.trials import read_key
from daadapt.io.vectors import read_chunks


@click.command(cls=Verb)
@click.argument("data", type=click.Path(path_type=Path))
@click.argument("corpus", type=click.Path(path_type=Path))
@click.option("--source", required=True, help="What the report calls the data.")
@click.option("--simulated", type=bool, default=False, help="Mark every output as simulated.")
def main(data: Path, corpus: Path, source: str, simulated: bool) -> None:
    """Describe the sets under DATA in the file CORPUS, and print their counts."""
    counts = {"dimensions": _dimension(data), **_speech("out-of-domain", data / "out_domain")}
    for prefix, folder in (("", data / "all"), ("male ", data / "male")):
        if folder.is_dir():
            _, is_target = read_key(folder / "trials")
            counts |= _speech(f"{prefix}in-domain", folder)
            counts[f"{prefix}target trials"] = int(is_target.sum())
            counts[f"{prefix}non-target trials"] = int((~is_target).sum())
    described = Corpus(source, simulated, {name: counts[name] for name in COUNTS if name in counts})
    write_record(corpus, asdict(described))
    click.echo(counts_table(described).as_text(described))


def _dimension(data: Path) -> int:
    files = {
        "out-of-domain": "out_domain/vectors.ark",
        "in-domain": "all/vectors.ark",
        "evaluation": "all/test.ark",
    }
    found = {name: next(read_chunks(data / file)).values.shape[1] for name, file in files.items()}
    if len({*found.values()}) > 1:
        sizes = ", ".join(f"{name} {size}" for name, size in found.items())
        raise DaadaptError(f"the vectors' dimensions differ: {sizes}; use one extractor for all")
    return int(found["in-domain"])


def _speech(name: str, folder: Path) -> dict[str, int]:
    speakers = list(read_labels(str(folder / "utt2spk")).values())
    return {f"{name} speakers": len({*speakers}), f"{name} utterances": len(speakers)}


if __name__ == "__main__":
    main()
