"""Studies: their files, their plan, and the jobs that carry them out."""
