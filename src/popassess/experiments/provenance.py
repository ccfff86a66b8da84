"""What is known of a study's programs before they run."""

import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.jobs.identity import Program
from popassess.experiments.jobs.run import Run
from popassess.experiments.planning.recipe import Recipe, variants
from popassess.support.masking import mask_secrets_in


def provenance(study: Study, site: Site, pilots: Mapping[str, Run]) -> dict[str, str]:
    """A value that differs between variants is given for each."""
    each = {name: _of_variant(study, run.recipe, run.identity.program) for name, run in pilots.items()}
    found: dict[str, str] = {"profiler": study.profiler, "scheduler": site.scheduler}
    for key in next(iter(each.values())):
        values = {name: facts[key] for name, facts in each.items()}
        same = len(set(values.values())) == 1
        found[key] = (
            next(iter(values.values())) if same else "; ".join(f"{n}: {v}" for n, v in values.items())
        )
    known = [secret for run in pilots.values() for secret in run.recipe.secrets | run.identity.secrets]
    return mask_secrets_in({key: value for key, value in found.items() if value}, known)


def _of_variant(study: Study, recipe: Recipe, program: Program) -> dict[str, str]:
    variant = variants(study)[recipe.variant]
    build = variant.build or study.build
    return {
        "command": " ".join(map(_as_typed, variant.command or study.command)),
        "binary": program.path,
        "binary_sha256": program.sha256,
        "git_revision": _git_revision(recipe.build.source if recipe.build else Path(program.path).parent),
        "build": build.command if build else "",
        "container": shlex.join(recipe.surroundings.container),
        "partition": recipe.settings.partition,
    }


def _as_typed(word: str) -> str:
    bare = word.replace("{", "").replace("}", "")
    return word if shlex.quote(bare) == bare else shlex.quote(word)


def _git_revision(folder: Path) -> str:
    """`git describe --dirty` would rewrite the index of the user's repository."""
    revision = _git(folder, "rev-parse", "--verify", "--quiet", "HEAD")
    is_dirty = revision and _git(folder, "status", "--porcelain", "--untracked-files=no")
    return f"{revision}-dirty" if is_dirty else revision


def _git(folder: Path, *arguments: str) -> str:
    words = ["git", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=60).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""
