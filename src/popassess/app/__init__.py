"""The command line and the staff portal."""
