import os
import signal
import subprocess

import pytest

import hexad
from hexad import references
from hexad.errors import Conflict
from hexad.files import Source, staged
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.scoring import local
from support import EXAMPLES, FOS_FILE, HEXAD, until

VCF = EXAMPLES / "splice" / "fos.vcf"


def modes(folder):
    return {x.stat().st_mode & 0o077 for x in [folder, *folder.iterdir()]}


def test_a_private_output_has_a_private_draft(tmp_path):
    (out := tmp_path / "out").touch(0o600)
    with staged(out) as draft:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o777 == 0o600
    assert (out.read_text(), out.stat().st_mode & 0o777) == ("new", 0o600)


def test_copies_of_a_private_genome_are_private(tmp_path, monkeypatch):
    monkeypatch.setenv("HEXAD_CACHE", str(tmp_path / "cache"))
    (genome := tmp_path / "patient.fa").touch(0o600)
    genome.write_bytes(FOS_FILE.read_bytes())
    assert not hexad.load("splice-variants").predict(VCF, reference=genome).failed
    references.add("patient", [Source.of(genome)])
    (copy,) = (tmp_path / "cache").glob("*/genome.fa")
    assert modes(copy.parent) == modes(references.folder("patient")) == {0}


def test_a_run_stops_if_its_reference_is_replaced(tmp_path):
    references.add("g", [Source.of(FOS_FILE)])
    model = Model(Store().open("splice-variants"))
    model.task.batch_cost = 1
    (other := tmp_path / "other.fa").write_text(FOS_FILE.read_text() + "ACGT\n")
    with local.scored(model, [Source.of(VCF)], {"reference": "g"}) as results:
        next(results)
        references.remove("g")
        references.add("g", [Source.of(other)])
        with pytest.raises(Conflict, match="was removed or changed"):
            list(results)


def test_a_removed_reference_stays_only_until_its_jobs_expire():
    references.add("g", [Source.of(FOS_FILE)])
    references.keep_for_job(version := references.versioned("g"))
    kept = references.remove("g")
    references.sweep()
    assert references.names() == [] and references.folder(version) == kept
    os.utime(kept / references.LAST_JOB, (0, 0))
    references.sweep()
    assert not kept.exists()


def test_a_hang_up_cleans_up_as_ctrl_c_does(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [HEXAD, "score", "splice-sites", "-", "-o", scratch / "out.jsonl"]
    # Under nohup, a child would inherit the ignoring. `preexec_fn` can deadlock beside gRPC.
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=variables) as process:
        signal.signal(signal.SIGHUP, before)
        process.stdin.write(b">a\n" + FOS_FILE.read_bytes().partition(b"\n")[2] * 5000)
        process.stdin.close()
        until(lambda: list(scratch.glob(".*.part")))
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 130
    assert [x.name for x in scratch.iterdir() if "hexad" in x.name or "out" in x.name] == []
