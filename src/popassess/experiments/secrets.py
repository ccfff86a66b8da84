"""The passwords and tokens that a study's builds and jobs are given, to be masked wherever they show up."""

import os
import shlex

from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.support.masking import find_secrets


def study_secrets(study: Study, site: Site) -> set[str]:
    files = [study.model_dump(mode="json"), site.model_dump(mode="json")]
    commands = [study.command, study.baseline_command, *(each.command for each in study.variants.values())]
    return find_secrets([*files, *(shlex.join(words) for words in commands if words), os.environ])
