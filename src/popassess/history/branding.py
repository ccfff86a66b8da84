"""A site's logo and templates as stored files, so that another machine renders the same report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from popassess.core.errors import InputError
from popassess.core.settings import Branding

PREFIX = "branding/"
TEMPLATES = f"{PREFIX}templates/"
_MAX_MB = 50


def pack(branding: Branding) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The settings without their paths, and the files that the paths named."""
    sources = {}
    if branding.logo:
        sources[f"{PREFIX}logo{branding.logo.suffix}"] = branding.logo
    if branding.templates:
        for path in branding.templates.rglob("*"):
            inner = path.relative_to(branding.templates)
            if path.is_file() and not any(part.startswith(".") for part in inner.parts):
                sources[f"{TEMPLATES}{inner}"] = path
    if sum(path.stat().st_size for path in sources.values()) > _MAX_MB * 1e6:
        raise InputError(
            f"The site's logo and templates take more than {_MAX_MB} MB.",
            "Keep the templates in a folder of their own.",
        )
    settings = branding.model_dump(exclude={"logo", "templates"})
    return settings, {name: path.read_bytes() for name, path in sources.items()}


def unpack(settings: Mapping[str, Any], contents: Mapping[str, bytes], folder: Path) -> Branding:
    paths = {}
    for name, content in contents.items():
        path = folder / name
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"The history holds a branding file with the unusable name {name!r}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if name.startswith(TEMPLATES):
            paths["templates"] = folder / TEMPLATES
        else:
            paths["logo"] = path
    return Branding.model_validate({**settings, **paths})
