"""The program's entry. Most of a short command's time goes to imports, so it makes those cheaper."""

import atexit
import gc
import os
import sys

from popassess.app import streams


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # Accented letters in arguments and paths would be garbled in everything that is stored.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-P", "-m", "popassess", *sys.argv[1:]])
    put_off_garbage_collection()
    streams.install()
    _import_numpy_without_threads()
    from popassess.app import cli

    cli.main()


def put_off_garbage_collection() -> None:
    """A short command makes too few objects to need any. A long one then collects often, to stay small."""

    def at_first_collection(*_: object) -> None:
        gc.set_threshold(100_000)
        gc.callbacks.remove(at_first_collection)

    gc.set_threshold(1_200_000)  # more than Prefect's imports and a PDF make
    gc.callbacks.append(at_first_collection)
    atexit.register(gc.freeze)  # no garbage is worth collecting at exit


def _import_numpy_without_threads() -> None:
    """OpenBLAS would start threads that spin and take `record`'s signals. Jobs must not inherit this."""
    given = os.environ.get("OPENBLAS_NUM_THREADS")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy  # noqa: F401

    if given is None:
        del os.environ["OPENBLAS_NUM_THREADS"]
    else:
        os.environ["OPENBLAS_NUM_THREADS"] = given


if __name__ == "__main__":
    main()
