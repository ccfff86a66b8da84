"""The process of the embedded server: `python -m popassess.flows.embedded_server SOCKET TEMPORARY_FOLDER`.

When its standard input closes, as it also does when the parent is killed, it removes the folder and ends.
"""

import os
import shutil
import socket
import sys
import threading
from pathlib import Path


def _end_with_parent(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # there is nothing to save


def main(descriptor: int, folder: Path) -> None:
    threading.Thread(target=_end_with_parent, args=(folder,), daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error", lifespan="on")
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
