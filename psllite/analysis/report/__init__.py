"""One self-contained HTML file about a result."""

from psllite.analysis.report.page import write_report

__all__ = ["write_report"]
