"""What the commands that make a report print at their end."""

from popassess.app.correctness_list import print_checked
from popassess.app.pop_table import print_table
from popassess.app.terminal import warn
from popassess.service.publishing import Published


def print_published(published: Published) -> None:
    print_table(published.assessment)
    if published.assessment.checks:
        print()
        print_checked(published.assessment.checked)
    warn([*published.assessment.warnings, *published.rendered.notices])
    print(f"\nRecorded in the history as {published.id}.")
    print(f"Report: {(published.rendered.pdf or published.rendered.html).absolute()}", flush=True)
