"""OTF2 traces, as Score-P, EZTrace and APEX write them."""

from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.core.profile import Profile
from popassess.profiles.coverage import with_coverage_checked
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2 import limits
from popassess.profiles.otf2.definitions import read_definitions
from popassess.profiles.otf2.isolation import isolated
from popassess.profiles.otf2.run import read_run

# CPU time after which the library is taken to be stuck: many times what a sound trace needs.
_BASE_S = 3
_DEFINITION_BYTES_PER_S = 200_000
_EVENTS_PER_S = 20_000
_LOCATIONS_PER_S = 10


def read_trace(anchor: Path) -> Profile:
    """The run whose anchor file, usually `traces.otf2`, is given. `Profile.trace` holds its events."""
    try:
        if not anchor.is_file():
            raise ProfileError(f"{anchor} is not a file.", "Give the trace's .otf2 file, or its folder.")
        limits.require_within(anchor.stat().st_size, limits.ANCHOR_BYTES, "bytes in its anchor file")
        global_file = anchor.with_suffix(".def")
        size = global_file.stat().st_size if global_file.exists() else 0
        cpu_s = _BASE_S + size // _DEFINITION_BYTES_PER_S
        [definitions] = isolated([lambda: read_definitions(anchor)], cpu_s)

        locations = definitions.locations
        events = sum(location.events for location in locations)
        limits.require_within(events, limits.EVENTS, "events")
        cpu_s = _BASE_S + events // _EVENTS_PER_S + len(locations) // _LOCATIONS_PER_S
        profile = read_run(anchor, definitions, cpu_s)
        return with_coverage_checked(profile, [each.name for each in definitions.regions.values()])
    except DamageError as damage:
        raise damage.error(anchor) from None
    except OSError as error:
        raise ProfileError(
            f"{error.filename or anchor} cannot be read: {error.strerror}.",
            "Check the permissions of the trace's files.",
        ) from None
