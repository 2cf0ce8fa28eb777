"""Layer 7: status, progress, the report, SQL and the export.

To add a report section, add a template to `report/templates/` and include it in `page.html` there.
The docstring of `report` has the details.
"""
