"""`popassess approve`."""

from popassess.app import signing


def command(target: signing.Target, signer: signing.Signer = None) -> None:
    """Sign a report as it stands. Nothing is sent until `popassess send`."""
    from popassess.history import History

    with History.open() as history:
        signing.approve_as_user(history, target, signer)
