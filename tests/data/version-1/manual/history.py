from popassess.history import Filter, History
from popassess.metrics import recompute
from popassess.metrics.comparison import compare

with History.open() as history:
    frame = history.frame(Filter(code="solver"))  # pandas: a row for each point, a column for each metric
    versions = [history.get(entry.id) for entry in history.series(Filter(code="solver"), by="version")]
print(compare(*versions).summary)
as_weak = recompute(versions[-1], scaling="weak")
