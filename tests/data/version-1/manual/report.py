from pathlib import Path

from popassess import reports
from popassess.core.assessment import Assessment

folder = Path("results")
assessment = Assessment.load(folder)
rendered = reports.write_report(assessment, folder)  # .pdf, .html, .notices
print(reports.summary_text(assessment, reports.read_notes(folder)))
