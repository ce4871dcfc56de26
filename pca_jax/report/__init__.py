"""Figures, tables and pages."""

REPORT_FILES = ("metrics.json", "figures", "tables", "report.html")
CHECK_FILES = ("lesions.csv", "check.html", "phantom")
LESION_FILES = ("lesions.html", "markups", "score_maps")
MAP_SECONDS = 20.0  # that `predict` spends on score maps, unless it is told otherwise
