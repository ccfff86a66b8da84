"""How Paraver's cutter and filter and the clustering suite name their copies of a trace."""

COPY = r"(?:\.(?:chop|filter|sc)\d*|\.clustered)"
COPY_NAME = rf".+{COPY}\.prv(\.\w+)?"
