"""`popassess staff`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from popassess.app.plain_table import print_rows, say
from popassess.core.errors import InputError


class Action(StrEnum):
    LIST = "list"
    ADD = "add"
    CHANGE = "change"
    PASSWORD = "password"
    DISABLE = "disable"
    ENABLE = "enable"


def command(
    action: Annotated[Action, typer.Argument(case_sensitive=False, help="What to do.")] = Action.LIST,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The name to log in with.")] = None,
    full_name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For add and change: the name that signs reports.")
    ] = None,
    proxy: Annotated[
        bool, typer.Option("--proxy", help="For add: no password, as the centre's proxy vouches for them.")
    ] = False,
) -> None:
    """Manage the portal's accounts. A password is asked for, or read from standard input."""
    from popassess.history import History

    with History.open() as history:
        if action is Action.LIST:
            rows = (
                [
                    each.name,
                    each.full_name,
                    "disabled" if each.disabled else "password" if each.has_password else "proxy",
                ]
                for each in history.staff.accounts()
            )
            print_rows(["Name", "Signs as", "Login"], rows)
            return
        if not name:
            raise InputError(f"`staff {action}` needs the account's name.")
        account = history.staff.find(name)
        if bool(account) == (action is Action.ADD):
            problem = "exists already" if account else "does not exist"
            raise InputError(f"The account {name!r} {problem}.", "`popassess staff` lists the accounts.")
        asks = action is Action.PASSWORD or (action is Action.ADD and not proxy)
        disabled = action is Action.DISABLE or (
            action is not Action.ENABLE and bool(account and account.disabled)
        )
        history.staff.save(
            name, full_name=full_name, password=_password() if asks else None, disabled=disabled
        )
    say(f"Saved the account {name}.")


def _password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")
