"""`popassess approve`."""

from popassess.app import signing


def command(
    target: signing.Target, signer: signing.Signer = None, acknowledge: signing.Acknowledge = False
) -> None:
    """Sign a report as it stands. Nothing is sent until `popassess send`."""
    from popassess.history import History
    from popassess.service.signing import find_report

    with History.open() as history:
        signing.approve_and_print(history, find_report(history, target, to_approve=True), signer, acknowledge)
