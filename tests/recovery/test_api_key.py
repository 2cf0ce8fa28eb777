"""The API key is sent to the model server only."""

import secrets
import zlib

from inforsi import Ledger, records
from inforsi.eval.loopback import ModelServer
from inforsi.eval.recovery.study_process import open_study_process
from inforsi.eval.scripted import ScriptedTeam
from tests.recovery.support import SMALL_STUDY_OVERRIDES, parametrize_sandboxes

API_KEY_VARIABLE = "TRIAL_API_KEY"
ENVIRONMENT_DUMP_CODE = """
import contextlib, glob, os
print("environment:", dict(os.environ))
for path in glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline"):
    with contextlib.suppress(OSError):
        print(path, open(path, "rb").read())
"""


class EnvironmentDumpingTeam(ScriptedTeam):
    def generate_program(self, parsed_request):
        return super().generate_program(parsed_request) + ENVIRONMENT_DUMP_CODE


def read_stored_bytes(directory):
    """Return all file contents, plus decompressed git objects and ledger records."""
    stored = [path.read_bytes() for path in directory.rglob("*") if path.is_file()]
    stored += (
        zlib.decompress(path.read_bytes()) for path in directory.glob("repo.git/objects/??/*")
    )
    with Ledger.open(directory) as ledger:
        stored += (body.encode() for (body,) in ledger.execute_query("SELECT body FROM records")[1])
    return b"\n".join(stored)


@parametrize_sandboxes
def test_api_key_is_not_stored_or_visible_to_candidates(sandbox, monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, api_key := f"sk-{secrets.token_hex(16)}")
    replies = [(401, {}, {"error": {"message": f"Incorrect API key: {api_key}"}})]
    with (
        ModelServer(
            lambda body: replies.pop() if replies else EnvironmentDumpingTeam()(body)
        ) as server,
        open_study_process(
            sandbox, *SMALL_STUDY_OVERRIDES, f"model.api_key_env={API_KEY_VARIABLE}"
        ) as study,
    ):
        for exit_code in (1, 0):
            study.expect_exit_code(study.start(f"model.base_url={server.base_url}"), exit_code)
            assert api_key not in study.log.read_text()
        assert {metadata.headers["authorization"] for metadata in server.request_metadata} == {
            f"Bearer {api_key}"
        }
        assert study.read_history().get_required(records.RunResult, "r1a").outcome == "valid"
        stdout_text = (study.directory / "runs" / "r1a-1" / "stdout.log").read_text()
        assert (
            "environment:" in stdout_text
            and "/environ" in stdout_text
            and API_KEY_VARIABLE not in stdout_text
        )
        stored = read_stored_bytes(study.directory)
        assert b"Incorrect API key" in stored and api_key.encode() not in stored
        assert api_key not in str(server.requests)
