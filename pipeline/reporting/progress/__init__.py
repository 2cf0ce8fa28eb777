"""Progress output of a running study: a live panel on a TTY, otherwise plain lines."""

from inforsi.pipeline.reporting.progress.display import show_progress

__all__ = ["show_progress"]
