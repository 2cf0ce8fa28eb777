"""report.html: a study as one self-contained page.

To add a section, write it as `templates/<section>.html` and include it in `templates/page.html`,
which lists the sections in order. Templates read their data from `summary`: add any derived value
to `StudySummary` in `reporting/study_summary.py`. Shared macros are in `templates/macros.html`.
"""

from inforsi.pipeline.reporting.report.updater import keep_report_current

__all__ = ["keep_report_current"]
