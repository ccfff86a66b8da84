"""Vector charts, written as SVG. Lengths are in points."""
