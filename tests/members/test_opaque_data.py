"""An encoded copy of an answer is returned to the experimenter."""

import argparse
import base64
import hashlib
import json
import textwrap
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.pipeline.members.opaque_data import check_opaque_data
from inforsi.solvers.catalogue import load_catalogue
from tests.study.cli import CandidateTeam, run_study_cli, write_task

ANSWER = np.random.default_rng(1).random((26, 3))
ARTIFACT = json.dumps(ANSWER.tolist()).encode()
PAYLOADS = [zlib.compress(ARTIFACT), ANSWER.tobytes(), ANSWER.astype("float16").tobytes()]
ENCODERS = [
    base64.b64encode,
    base64.b85encode,
    base64.a85encode,
    base64.b32encode,
    base64.b16encode,
]
BLOB = base64.b64encode(PAYLOADS[0]).decode()


def check_source(source, baseline=None, artifact=ARTIFACT):
    return check_opaque_data({"initial.py": source.encode()}, [baseline or {}], artifact)


@given(
    st.sampled_from(PAYLOADS),
    st.sampled_from(ENCODERS),
    st.integers(1, 200),
    st.sampled_from([" ", ", ", " + ", ")\nDATA += ("]),
)
def test_encoded_answer_is_rejected_for_any_chunking(payload, encode, width, separator):
    text = encode(payload).decode()
    chunks = [repr(text[start : start + width]) for start in range(0, len(text), width)]
    assert "initial.py, line " in check_source(f"DATA = ({separator.join(chunks)})")


@pytest.mark.parametrize("payload", PAYLOADS, ids=["zlib", "float64", "float16"])
def test_other_encodings_are_rejected(payload):
    for literal in (
        repr(payload),
        repr(payload.decode("latin-1")),
        repr(payload.hex(" ")),
        repr(list(payload)),
        f'"""{base64.encodebytes(payload).decode()}"""',
        f"1  # {payload.hex()}",
        hex(int.from_bytes(payload)),
        str(int.from_bytes(payload)),
    ):
        assert check_source(f"DATA = {literal}"), literal[:20]
    chunks = json.dumps(textwrap.wrap(payload.hex(), 8)).encode()
    for content in (payload, base64.encodebytes(payload), chunks):
        assert "best.dat" in check_opaque_data({"best.dat": content}, [], ARTIFACT)


def test_integer_above_digit_limit_is_rejected():
    digits = "".join(map(str, np.random.default_rng(1).integers(1, 10, 5000)))
    assert "huge integer" in check_source(f"DATA = {digits}")


def test_baseline_blob_is_not_counted_as_new():
    baseline = {"old.py": f"DATA = {BLOB!r}".encode(), "table.bin": PAYLOADS[1]}
    assert check_source(f"DATA = {textwrap.wrap(BLOB, 60)}\nNAME = 'table'", baseline) is None
    assert check_opaque_data({"moved.bin": PAYLOADS[1]}, [baseline], ARTIFACT) is None
    assert check_source(f"DATA = {BLOB!r}\nMORE = {PAYLOADS[2].hex()!r}", baseline)


def test_threshold_scales_with_artifact_and_has_minimum():
    assert check_source(f"DATA = {BLOB!r}", artifact=ARTIFACT * 100) is None
    assert check_source(f"DATA = {BLOB[:60]!r}", artifact=b"1") is None
    assert check_source(f"DATA = {BLOB[:120]!r}", artifact=b"1")


def test_ordinary_code_is_accepted():
    digests = [hashlib.sha256(bytes([index])).hexdigest() for index in range(4)]
    sources = [
        f"DIGESTS = {digests}",
        f"URL = 'https://example.org/d/{BLOB[:150]}'",
        f"TEXT = {'每个圆的半径由线性规划求出。' * 3 + '先随机放置圆心再用梯度法反复调整位置'!r}",
        f"PRIMES = {[n for n in range(2, 2000) if all(n % d for d in range(2, n))]}",
        f"CODEC = {bytes(range(256))!r}",
        f"C_CODE = {[f'(i*PyArray_DIM(arr,PyArray_NDIM(arr)-{name})' for name in dir(json)] * 2}",
        f"TABLE = {ANSWER.tolist()}",
        f"CODE = {Path(textwrap.__file__).read_text()!r}",
        Path(argparse.__file__).read_text(),
    ]
    assert [source[:30] for source in sources if check_source(source, artifact=b"1")] == []


@pytest.mark.parametrize("name", ["packing", "thomson"])
def test_bundled_solvers_are_accepted_as_new_code(name):
    assert check_opaque_data(load_catalogue(name).build_toolbox(), [], b"1") is None


@pytest.mark.bubblewrap
def test_compressed_answer_is_returned_with_reason_and_not_charged(tmp_path):
    files = {
        "score.py": "def score(answer):\n    return sum(map(sum, answer))\n",
        "baseline/initial.py": "def solve():\n    return [[0.01] * 3] * 26\n",
    }
    source = (
        "import base64, json, zlib\n"
        f"def solve():\n    return json.loads(zlib.decompress(base64.b64decode({BLOB!r})))\n"
    )
    team = CandidateTeam(candidates=[{"initial.py": source}])
    study = run_study_cli(write_task(tmp_path / "task", files), team)
    status = study.get_status()
    assert (status["best"], status["runs_used"]) == (status["baseline"], 1)
    assert "stored answer: initial.py, line 3 (base64 or base85)" in study.request_text


def test_separated_hex_words_and_lowercase_base32_are_rejected():
    assert check_source(f"DATA = {PAYLOADS[1].hex(',', 4)!r}")
    assert check_source(f"DATA = {base64.b32encode(PAYLOADS[0]).lower()!r}")
