"""Writing, submitting, following and judging jobs."""
