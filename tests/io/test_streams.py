import gzip
import os
import stat
import threading

import pytest

from daadapt.errors import DaadaptError
from daadapt.io.streams.files import open_input, open_output
from daadapt.io.streams.specifiers import Source, Target, open_table, parse_source, parse_target
from tests.folders import in_tmp_path  # noqa: F401


def read(name):
    with open_input(name) as file:
        return file.read()


def write(name, content=b"new"):
    with open_output(name) as file:
        file.write(content)


def test_files_offsets_pipes_and_gzip(tmp_path):
    write("a b", b"0123456789")
    write("| cat > piped", b"through")
    write("zipped.gz", b"packed")
    assert read("a b:4") == b"456789"
    assert read("cat 'a b' piped |") == b"0123456789through"
    assert read("zipped.gz") == gzip.decompress((tmp_path / "zipped.gz").read_bytes()) == b"packed"


def test_a_file_named_like_an_offset_is_that_file():
    write("run", b"other")
    write("run:2", b"mine")
    assert read("run:2") == b"mine"


@pytest.mark.parametrize("command", ["echo part; exit 3 |", "cat absent | cat |"])
def test_any_failed_stage_of_a_pipe_is_an_error(command):
    with pytest.raises(DaadaptError, match="failed with status"):
        read(command)


def test_head_may_cut_a_pipe_short():
    assert read("yes | head -n 2 |") == b"y\ny\n"


def test_an_error_stops_an_endless_pipe():
    with pytest.raises(DaadaptError, match="mine"), open_input("yes |"):
        raise DaadaptError("mine")


@pytest.mark.parametrize("command", ["| cat > /dev/null; exit 2", "| true"])
def test_a_failed_output_pipe_is_an_error(command):
    with pytest.raises(DaadaptError, match="the command"):
        write(command, bytes(1 << 20))


def test_truncated_gzip(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(bytes(1000))[:-6])
    with pytest.raises(DaadaptError, match=r"cut\.gz is not a whole gzip"):
        read("cut.gz")


def test_a_failure_keeps_the_old_file_and_leaves_nothing_else():
    def write_half():
        with open_output("out") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    write("out", b"old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert os.listdir() == ["out"]
    assert read("out") == b"old"


def test_a_link_is_written_through_and_modes_are_kept(tmp_path):
    write("real", b"old")
    os.chmod("real", 0o640)
    os.symlink("real", "link")
    write("link")
    write("fresh")
    (tmp_path / "ordinary").touch()
    assert os.path.islink("link")
    assert read("real") == b"new"
    assert stat.S_IMODE(os.stat("real").st_mode) == 0o640
    assert os.stat("fresh").st_mode == os.stat("ordinary").st_mode


def test_a_fifo_is_written_in_place():
    os.mkfifo("fifo")
    writer = threading.Thread(target=write, args=["fifo"])
    writer.start()
    assert read("fifo") == b"new"
    writer.join()
    assert stat.S_ISFIFO(os.stat("fifo").st_mode)


@pytest.mark.parametrize(("name", "cause"), [("absent/out", "is missing"), (".", "is a folder")])
def test_an_impossible_output_is_named(name, cause):
    with pytest.raises(DaadaptError, match=cause):
        write(name)


@pytest.mark.parametrize(
    ("specifier", "source"),
    [
        ("a.ark", Source("a.ark")),
        ("ark:-", Source("-", "ark")),
        ("s,cs,ark,bg:a:7", Source("a:7", "ark")),
        ("scp,p:a", Source("a", "scp", permissive=True)),
        ("scp,p,np:a", Source("a", "scp")),
        ("ark:cat a |", Source("cat a |", "ark")),
        ("copy-vector ark:a ark:- |", Source("copy-vector ark:a ark:- |")),
        ("cat ark:a |", Source("cat ark:a |")),
        ("park:a", Source("park:a")),
    ],
)
def test_sources(specifier, source):
    assert parse_source(specifier) == source


@pytest.mark.parametrize(
    ("specifier", "target"),
    [
        ("a.H5", Target("a.H5", hdf5=True)),
        ("a.txt", Target("a.txt", text=True)),
        ("ark,t,f:| gzip", Target("| gzip", plain=False, text=True)),
        ("ark,scp:a,b", Target("a", plain=False, index="b")),
    ],
)
def test_targets(specifier, target):
    assert parse_target(specifier) == target


@pytest.mark.parametrize(
    ("parse", "specifier"),
    [
        (parse_source, "ark,x:a"),
        (parse_source, "ark,scp:a,b"),
        (parse_target, "scp,ark:a,b"),
        (parse_target, "ark,scp:a"),
        (parse_target, "scp:a"),
        (open_table, "scp:utt2spk"),
    ],
)
def test_bad_specifiers_are_quoted(parse, specifier):
    with pytest.raises(DaadaptError, match=specifier):
        parse(specifier)
