"""Runs another tool's evaluator inside the sandbox.

It is copied into each imported task under another name, so its own imports are relative.
"""
