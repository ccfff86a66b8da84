"""Keeps compiled templates between runs, since compiling them takes five times as long as rendering."""

import os
from contextlib import suppress
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from popassess.support.home import home
from popassess.support.permissions import make_folder


class TemplateCache(jinja2.FileSystemBytecodeCache):
    """A report is also written where the cache is damaged or cannot be used."""

    def __init__(self, settings_file: Path) -> None:
        """Compiled code depends on Jinja's settings too, so it is renewed when their file changes."""
        super().__init__(str(home() / "cache" / f"templates-{os.getuid()}"))
        self._compiler = f"{jinja2.__version__} {settings_file.read_text(encoding='utf-8')}"

    def get_cache_key(self, name: str, filename: str | None = None) -> str:
        return super().get_cache_key(name)  # a site's stored templates get a new folder for each report

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(f"{self._compiler}\n{source}")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # pickle raises many kinds for a damaged file
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            folder = Path(self.directory)
            make_folder(folder.parent)
            folder.mkdir(0o700, exist_ok=True)  # private even in a shared home, since its files are run
            super().dump_bytecode(bucket)
