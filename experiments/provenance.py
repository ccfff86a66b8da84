"""What is known of a study's programs before they run."""

import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .identity import Program
from .recipe import Recipe
from .site import Site
from .study import Study


def provenance(study: Study, site: Site, variants: Mapping[str, tuple[Recipe, Program]]) -> dict[str, str]:
    """A value that differs between variants is given for each."""
    each = {name: _of_variant(study, recipe, program) for name, (recipe, program) in variants.items()}
    found = {"profiler": study.profiler, "scheduler": site.scheduler, "study_file": str(study.path or "")}
    for key in next(iter(each.values())):
        values = {name: facts[key] for name, facts in each.items()}
        same = len(set(values.values())) == 1
        found[key] = (
            next(iter(values.values())) if same else "; ".join(f"{n}: {v}" for n, v in values.items())
        )
    return {key: value for key, value in found.items() if value}


def _of_variant(study: Study, recipe: Recipe, program: Program) -> dict[str, str]:
    variant = study.variants.get(recipe.variant)
    return {
        "command": shlex.join((variant and variant.command) or study.command),
        "binary": program.path,
        "binary_sha256": program.sha256,
        "git_revision": _git_revision(recipe.build.source if recipe.build else Path(program.path).parent),
        "build": recipe.build.script if recipe.build else "",
        "container": shlex.join(recipe.surroundings.container),
        "partition": recipe.settings.partition,
    }


def _git_revision(folder: Path) -> str:
    words = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=60).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""
