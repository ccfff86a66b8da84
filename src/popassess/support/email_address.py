"""The check of an e-mail address. It looks nothing up, because login nodes often have no DNS."""

import os
import re
from email.utils import parseaddr

import email_validator

# A centre's own mail server may well deliver to `localhost` or `cluster.local`.
email_validator.SPECIAL_USE_DOMAIN_NAMES.clear()


def is_email_address(text: str) -> bool:
    """Whether `text` is one bare address in ASCII, such as `name@example.org`."""
    if not text.isascii() or "=?" in text:  # Python's `email` would decode `=?...?=` into other text
        return False
    try:
        email_validator.validate_email(text, check_deliverability=False, globally_deliverable=False)
    except email_validator.EmailNotValidError:
        return False
    return True


def has_whole_domain(address: str) -> bool:
    """A bare host name is a typing error, unless it is this machine or the sender's own."""
    sender = parseaddr(os.environ.get("POPASSESS_SMTP_FROM", ""))[1]
    domain, own = (each.rpartition("@")[2].lower() for each in (address, sender))
    return domain in ("localhost", own) or bool(re.search(r"\.[a-z][a-z0-9-]+$", domain))
