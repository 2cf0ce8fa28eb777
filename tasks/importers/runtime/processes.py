"""Prevents the candidate's processes from modifying the evaluator's result. Linux only."""

import ctypes

_PR_SET_DUMPABLE = 4


def disable_process_inspection() -> None:
    """Deny other processes access to this process's memory and file descriptors."""
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(_PR_SET_DUMPABLE, *map(ctypes.c_ulong, (0, 0, 0, 0))):
        raise OSError(ctypes.get_errno(), "prctl(PR_SET_DUMPABLE) failed")
