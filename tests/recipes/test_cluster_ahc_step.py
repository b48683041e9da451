import os
import subprocess
import sys
from pathlib import Path

from tests.synthetic import write_set

SCRIPT = Path(__file__).resolve().parents[2] / "recipes/steps/cluster_ahc.sh"


def test_jobs_give_the_labels_of_one_process_and_resume(run, rng, tmp_path):
    write_set(tmp_path / "my data", rng.normal(size=(2100, 10)))
    vectors, labels = tmp_path / "my data/vectors.ark", tmp_path / "my exp/labels"
    expected = run("cluster-ahc", "--num-clusters=300", vectors, "-").stdout
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def step():
        command = [SCRIPT, "--nj", "2", vectors, labels, "--", "--num-clusters", "300"]
        subprocess.run(command, check=True, env={**os.environ, "PATH": path})
        assert labels.read_text() == expected

    step()
    kept, lost = sorted((tmp_path / "my exp/labels.split2").iterdir())
    written = kept.stat().st_mtime_ns
    lost.unlink()
    labels.unlink()
    step()
    assert kept.stat().st_mtime_ns == written
