"""The parent process of a job inside its sandbox. It enforces the limits and reports the result.

It is copied into each job and runs on the sandbox's interpreter, so it may import only the standard
library of Python 3.9 and its own modules.

Its stdout is the report: START_LINE, then one line of JSON once the job has ended. The job cannot
write to it: as PID 1 the supervisor receives no signal from the job, and as it is not dumpable, the
job cannot open its memory or descriptors.
"""

START_LINE = b"began\n"

# Names in the supervisor's directory, which is read-only to a confined job.
SPEC_FILE = "job.json"
FILES_DIRECTORY = "files"
FORBID_MARKER = "forbid"
"""Prevents the job from starting. Has no effect on a job that has started."""
CANCEL_MARKER = "cancel"
"""Makes the supervisor kill the job."""

NOBODY_ID = 65534
GRACE_SECONDS = 60

MB = 2**20
MAX_DISK_BYTES = 512 * MB
MAX_FILE_COUNT = 20_000
MAX_PROCESS_COUNT = 256
MAX_PRINTED_BYTES = 64 * MB
MAX_LOG_BYTES = 1 * MB
MAX_OUTPUT_BYTES = 32 * MB
