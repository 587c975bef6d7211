"""A result as HTML: the report, and what a notebook shows."""

from samedist.write.report.page import html_report, notebook_html

__all__ = ["html_report", "notebook_html"]
