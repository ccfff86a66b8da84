"""`popassess serve`."""

from typing import Annotated

import typer

from popassess.app import options


def command(
    site: options.SiteFile = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs credentials.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The portal's port.")] = 8400,
    prefect_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port of Prefect's UI and API.")
    ] = 4200,
) -> None:
    """Run the whole service here: Prefect's server and worker, the deployments and the portal."""
    from popassess.app.serving.service import Address, serve

    serve(Address(host, port), Address(host, prefect_port), site)
