"""The consultant's notes file."""
