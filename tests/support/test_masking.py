import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from popassess.core.assessment import Assessment
from popassess.core.record import Notice
from popassess.support.masking import find_secrets, mask_assessment, mask_secrets, mask_secrets_in


@pytest.mark.parametrize(
    "shown",
    [
        "./solver out.txt --token=*** -n 4",
        "./solver --token *** mesh.h5",
        "./solver -password *** --api-key *** --db.passwd=***",
        "API_TOKEN=*** mpicc a.c",
        "export PGPASSWORD=***; make",
        "AWS_SECRET_ACCESS_KEY=*** WANDB_KEY=*** DB_PASS=*** make",
        "cmake -DLICENSE_KEY=*** -DTOKEN=*** ..",
        "--export=ALL,HF_TOKEN=***,N=4",
        "fetch https://ann:***@data.invalid/mesh",
        "fetch https://data.invalid/mesh?access_token=***&part=2",
        "fetch 'https://data.invalid/mesh?sv=1&sig=***'",
        "curl -H 'Authorization: Bearer ***' -H 'X-Api-Key: ***' data.invalid",
        "curl -u ann:*** data.invalid",
        "sshpass -p *** scp a b",
        "mysql -u ann -p*** runs",
        """./solver '{"clientSecret": "***", "n": 4}'""",
        "bash -c 'TOKEN=*** ./solver mesh.h5'",
        "password = ***",
    ],
)
def test_a_secret_is_masked_and_the_rest_stays(shown):
    text = shown
    for number in range(shown.count("***")):
        text = text.replace("***", f"made-up-{number}", 1)
    assert mask_secrets(text) == shown
    assert mask_secrets(shown) == shown


@pytest.mark.parametrize(
    "token", ["ghp_" + "a1" * 18, "glpat-" + "x2" * 10, "AKIA" + "B7" * 8, "eyJ" + "ab12cd34." * 2 + "sig"]
)
def test_a_token_is_known_by_its_shape(token):
    assert mask_secrets(f"./solver {token} 4") == "./solver *** 4"


@pytest.mark.parametrize(
    "text",
    [
        "./train --max-tokens 512 --tokenizer bpe --tokens-per-batch=64 --pad-token PAD",
        "./sort --key name --sort-key=time --passes 3 --pass 2 --bypass cache --keyword x",
        "./solver --token-file ~/.token --password-stdin --no-auth mesh.h5 --author Ann",
        'TOKENIZERS_PARALLELISM=false PWD=/data/run API_TOKEN="$API_TOKEN" make -j 8',
        "TOKEN=$(cat ~/.token) make",
        "git clone ssh://git@code.invalid:22/solver.git https://code.invalid:8080/a@v2",
        "srun -p debug -u ./solver -pc_type gamg; docker run --user 1000:1000 image",
        "Lexer::token::next(Token const&) failed: unexpected token: '}'",
    ],
)
def test_ordinary_arguments_stay_readable(text):
    assert mask_secrets(text) == text


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("Z9 '\"@:/=#!%\\", max_size=8), st.sampled_from(["--token=", "DB_PASSWORD=", "--token "]))
def test_no_part_of_a_quoted_secret_is_left(middle, name):
    secret = f"Z{middle}Z"
    words = [name.strip(), secret] if name.endswith(" ") else [name + secret]
    masked = mask_secrets(shlex.join(["./solver", *words, "mesh.h5"]))
    assert "Z" not in masked
    assert masked.endswith(" mesh.h5")


def test_a_secret_is_masked_wherever_it_reappears():
    known = find_secrets({"DB_PASSWORD": "p@ss word", "OMP_PLACES": "cores", "USE_TOKEN": "true"})
    assert known == {"p@ss word"}
    assert mask_secrets("p@ss word (p%40ss%20word) on cores", known) == "*** (***) on cores"
    stored = {"command": "./a --token made-up", "warnings": ["made-up was refused"], "ranks": 4}
    assert mask_secrets_in(stored) == {
        "command": "./a --token ***",
        "warnings": ["*** was refused"],
        "ranks": 4,
    }


def test_an_assessment_is_masked_in_its_provenance_and_warnings():
    provenance = {"command": "a: ./a --token=made-up-1; b: ./b -n 4", "build": "API_TOKEN=made-up-2 make"}
    failure = Notice(code="exit_status", message="The end of job.log:\n    made-up-1 was refused")
    masked = mask_assessment(
        Assessment(scaling="strong", points=(), provenance=provenance, warnings=(failure,))
    )
    assert masked.provenance == {"command": "a: ./a --token=***; b: ./b -n 4", "build": "API_TOKEN=*** make"}
    assert masked.warnings == (
        Notice(code="exit_status", message="The end of job.log:\n    *** was refused"),
    )
