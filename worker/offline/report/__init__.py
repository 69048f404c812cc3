"""One HTML file that works offline: charts, the worst mistakes and a threshold slider."""

from worker.offline.report.page import write_report

__all__ = ["write_report"]
