"""The built-in profiler: its C sources, their build and their file formats."""
