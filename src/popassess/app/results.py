"""What the commands that make a report print at their end."""

from popassess.app.pop_table import print_table
from popassess.app.terminal import warn
from popassess.service.publishing import Published


def print_published(published: Published) -> None:
    print_table(published.assessment)
    warn([*published.assessment.warnings, *published.rendered.notices])
    print(f"\nRecorded in the history as {published.id}.")
    print(f"Report: {(published.rendered.pdf or published.rendered.html).absolute()}", flush=True)
