"""Generated programs, built and recorded for real: the first finding names what was planted."""

import pytest

from benchmarks.planted.cases import CASES
from benchmarks.planted.programs import SEEDS_FOR_ALL, STYLES, generate
from benchmarks.planted.runs import BUILTIN
from benchmarks.planted.scoring import Score, run_and_score
from popassess.core.diagnosis import Finding

# They sleep, and so need no free cores.
SEEDS = {"phase": 2, "writing": 6, "halo": 8, "serial_part": 10, "moving": 17, "pipeline": 21, "start_up": 27}


@pytest.mark.slow
@pytest.mark.parametrize("case", SEEDS)
def test_the_first_finding_names_the_planted_cause(case, tmp_path):
    score = run_and_score(SEEDS[case], BUILTIN, tmp_path)
    assert (score.answer.case, score.is_right, score.innocent) == (case, True, []), str(score)


def test_consecutive_seeds_hold_every_case_in_every_style():
    answers = [generate(seed)[1] for seed in range(1000, 1000 + SEEDS_FOR_ALL)]
    assert len({(answer.case, answer.style) for answer in answers}) == len(CASES) * len(STYLES)
    assert generate(1000) == generate(1000) != generate(1000 + SEEDS_FOR_ALL)


def test_the_score_refuses_a_helper_a_kernel_another_rank_and_innocent_code():
    _, answer = generate(SEEDS["phase"])

    def scored(*path, ranks=answer.ranks):
        loss = {"id": "", "metric": "", "symptom": "imbalance", "loss_s": 1, "share": 0.1, "core_hours": 1}
        score = Score(answer, (Finding(**loss, region=path[-1], path=("main", *path), ranks=ranks),))
        return score.is_right, score.innocent

    phase, kernel = answer.functions[0], answer.parts[0]
    assert scored(phase) == (True, [])
    assert scored(phase, kernel) == scored(phase, kernel, answer.helper) == (False, [])
    assert scored(phase, ranks=(7,)) == (False, [])
    assert scored("other") == (False, ["other"])
