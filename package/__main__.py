"""`python -m popassess`."""

from .app.cli import main

main()
