"""Telling the forms of vectors apart, and choosing the reader for each."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from daadapt.io.arrays.matrix import matrix_runs
from daadapt.io.arrays.npy import is_npy
from daadapt.io.arrays.npz import is_npz, read_npz
from daadapt.io.arrays.npz_vectors import npz_runs
from daadapt.io.arrays.singles import folder_runs, npy_files
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.hdf5.vectors import hdf5_runs
from daadapt.io.kaldi.archives import Run
from daadapt.io.kaldi.containers import is_archive, looks_like_scp, read_runs
from daadapt.io.kaldi.csv_index import is_csv_index
from daadapt.io.streams.scanner import Scanner, scan
from daadapt.io.streams.signatures import refuse_unread_format
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.vector_rows import has_rows_of_numbers, looks_like_vector_rows, row_runs


def open_runs(
    source: Source,
    stack: ExitStack,
    first_row: int = 0,
    read_kaldi: Callable[[Scanner, Source], Iterator[Run]] = read_runs,
) -> Iterator[Run]:
    """Unchecked runs from the reader that the content asks for, which stays open on `stack`.

    Rows without ids are numbered from `first_row`.
    """
    if os.path.isdir(source) and not source.id_list and source.name != "-":
        return folder_runs(source.name)
    scanner = stack.enter_context(scan(source))
    if is_npy(scanner) or source.id_list:
        return matrix_runs(scanner, source, first_row)
    refuse_unread_format(scanner)
    if hdf5.is_hdf5(scanner):
        return hdf5_runs(stack.enter_context(hdf5.read_hdf5(scanner)))
    if not is_archive(scanner):
        if is_npz(scanner):
            return npz_runs(stack.enter_context(read_npz(scanner)), first_row)
        if source.kind != "scp" and not looks_like_scp(scanner) and has_rows_of_numbers(scanner):
            return row_runs(scanner)
    return read_kaldi(scanner, source)


def names_vectors(source: Source) -> bool:
    """Whether the name alone shows vectors: `npy:FILE,LIST`, or a folder of .npy files."""
    return bool(source.id_list) or (os.path.isdir(source) and any(npy_files(source.name)))


def starts_like_vectors(scanner: Scanner) -> bool:
    """Whether this is NumPy's or a table of vectors. Kaldi's files and HDF5 need a closer look."""
    if is_npy(scanner) or is_npz(scanner) or is_csv_index(scanner):
        return True
    return not is_archive(scanner) and looks_like_vector_rows(scanner)
