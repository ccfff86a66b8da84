"""The tables of a report. Each is shown in the document and written as CSV."""
