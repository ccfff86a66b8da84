"""The check of an e-mail address. It looks nothing up, because login nodes often have no DNS."""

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
