import pytest

from popassess.support.email_address import is_email_address


@pytest.mark.parametrize(
    "text", ["a@x.org", "o'neil+hpc@x.org", "hpc@localhost", "a@cluster.local", "a@login1"]
)
def test_an_address_that_a_centre_can_deliver_to_is_accepted(text):
    assert is_email_address(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "nobody",
        "a@@x.org",
        "ä@x.org",
        "a@x..org",
        "a@-x.org",
        "a@x.org\n",
        "A <a@x.org>",
        "=?utf-8?q?b?=@x.org",
    ],
)
def test_other_text_is_refused(text):
    assert not is_email_address(text)
