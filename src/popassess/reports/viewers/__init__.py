"""One run in the formats of the viewers that consultants use."""
