"""The built-in profiler's preload library: its C sources, and the code that generates and builds it."""
