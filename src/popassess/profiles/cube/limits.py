"""How large a .cubex may be, and the two ways in which a file is refused."""

from popassess.core.errors import ProfileError

MIB = 1 << 20
GIB = 1 << 30

FILE_BYTES = 256 * GIB
MEMBERS = 20_000
ANCHOR_BYTES = 512 * MIB  # unpacked
METRIC_BYTES = 16 * GIB  # unpacked, of one compressed metric
XML_ELEMENTS = 5_000_000  # in the definitions of metrics, regions and call paths
CALL_PATHS = 1_000_000
DEPTH = 5_000
LOCATIONS = 2_000_000


class DamageError(Exception):
    """The file breaks the format. The message completes "FILE is damaged: "."""

    def error(self, file: object) -> ProfileError:
        return ProfileError(
            f"{file} is damaged: {self}.",
            "Copy the file again from where it was written, or repeat the run.",
        )


class SharedFileError(DamageError):
    """A header in the middle of the file is overwritten."""

    def error(self, file: object) -> ProfileError:
        return ProfileError(
            f"{file} is damaged: {self}, as when ranks write to one file because Score-P ran without MPI "
            "support (--mpp=mpi).",
            "If the original is the same, instrument the program with --mpp=mpi and run it again.",
        )


class LimitError(DamageError):
    def error(self, file: object) -> ProfileError:
        return ProfileError(
            f"{file} is past a limit: {self}.",
            "Record a smaller profile, with a Score-P filter or fewer threads, or trim it with cube_cut.",
        )


def require_within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise LimitError(f"it has more than {limit:,} {what}")
