"""The History class: recording assessments, and finding them again."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import func, select

from popassess.core.assessment import Assessment
from popassess.core.errors import InputError
from popassess.core.settings import Branding
from popassess.history import branding as branding_files
from popassess.history.database import Database
from popassess.history.deliveries import Deliveries
from popassess.history.folder import Folder, read_folder
from popassess.history.listing import Entry, Filter, Identified, Order, TrendPoint, read_trend, select_entries
from popassess.history.ordering import in_version_order, natural_key
from popassess.history.recording import (
    add_assessment,
    identify,
    read_assessment,
    read_files,
    read_listing,
    replace_files,
    update_listing,
)
from popassess.history.reviews import Reviews, SameReport, take_from_folder
from popassess.history.staff import Staff
from popassess.history.tables import assessments

if TYPE_CHECKING:
    import pandas

_ID_OR_START = re.compile(r"[a-z2-7]{4,12}")
_ALL = Filter()
_BY_DATE = ("newest", "oldest")
_NAMES = TypeAdapter(list[str])
Row = TypeVar("Row", bound=Identified)


class UnknownAssessmentError(InputError):
    """No assessment has this id."""


class History:
    """Assessments with their reports, notes, approvals and deliveries. Threads may share one."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.reviews = Reviews(database)
        self.deliveries = Deliveries(database)
        self.staff = Staff(database)

    @classmethod
    def open(cls, url: str | None = None) -> Self:
        """Open `url`, else POPASSESS_DATABASE_URL, else SQLite in POPASSESS_HOME. Creates or upgrades it."""
        return cls(Database(url))

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def record(
        self,
        assessment: Assessment,
        folder: Path | None = None,
        *,
        branding: Branding | None = None,
        recipients: Sequence[str] = (),
        images: Mapping[str, bytes] | None = None,
        same_report: SameReport = operator.eq,
    ) -> str:
        """Store an assessment with the report and notes in `folder`, and give its id.

        `images` are those that the notes show, as `write_report` returns them.
        Recording it again stores only what has changed since: edited notes, their report, new recipients.
        An approval outlasts an edit of which `same_report` is true.
        """
        key = identify(assessment)
        found = read_folder(folder, images or {}) if folder else Folder()
        changes: dict[str, Any] = {"recipients": list(recipients)} if recipients else {}
        if branding:
            changes["branding"], artwork = branding_files.pack(branding)
        with self.database.writing() as connection:
            add_assessment(self.database, connection, key, assessment, folder=found.path)
            take_from_folder(connection, key, found, same_report)
            if branding:
                replace_files(connection, key, branding_files.PREFIX, artwork)
            update_listing(connection, key, changes)
        return key

    def entry(self, key: str) -> Entry:
        """The assessment whose id is `key`, or starts with it."""
        start = key.strip().lower()
        found = []
        if _ID_OR_START.fullmatch(start):
            same = assessments.c.id == start if len(start) == 12 else assessments.c.id.startswith(start)
            found = self.database.records(Entry, select_entries(_ALL, "newest").where(same), assessments)
        if not found:
            raise UnknownAssessmentError(
                f"The history at {self.database.location} has no assessment {key!r}.",
                "`popassess history` lists the ids.",
            )
        if len(found) > 1:
            raise InputError(f"{len(found)} ids start with {key!r}.", "Give more of the id.")
        return found[0]

    def get(self, key: str) -> Assessment:
        return read_assessment(self.database, self.entry(key).id)

    def file(self, key: str, name: str) -> bytes | None:
        with self.database.reading() as connection:
            return read_files(connection, key, name).get(name)

    @contextmanager
    def branding(self, key: str) -> Iterator[Branding]:
        """The branding that an assessment was recorded with. Its files last until the block ends."""
        with self.database.reading() as connection:
            row = read_listing(connection, key)
            settings = Branding.model_validate(row["branding"] if row else {}).model_dump()
            contents = read_files(connection, key, branding_files.PREFIX)
        with TemporaryDirectory() as folder:
            yield branding_files.unpack(settings, contents, Path(folder))

    def entries(
        self, where: Filter = _ALL, *, order: Order = "newest", limit: int | None = None, offset: int = 0
    ) -> list[Entry]:
        wanted = select_entries(where, order)
        page = wanted.limit(limit).offset(offset)
        if order in _BY_DATE:
            return self.database.records(Entry, page, assessments)
        # The database knows which codes the page holds, but not the order of their versions.
        code = assessments.c.code_key
        with self.database.reading() as connection:
            if not (codes := connection.scalars(page.with_only_columns(code)).all()):
                return []
            before = connection.scalar(select(func.count()).where(*where.conditions(), code < codes[0])) or 0
        rows = self.database.records(Entry, wanted.where(code >= codes[0], code <= codes[-1]), assessments)
        return self.by_version(rows, per_machine=order == "machine")[offset - before :][:limit]

    def count(self, where: Filter = _ALL) -> int:
        with self.database.reading() as connection:
            wanted = select(func.count()).select_from(assessments).where(*where.conditions())
            return connection.scalar(wanted) or 0

    def names(self, field: Literal["code", "version", "machine", "case"], where: Filter = _ALL) -> list[str]:
        """The distinct names in natural order. Versions whose names have none go by their dates."""
        if field == "version":
            return in_version_order(self._versions_by_date(where))
        wanted = select(assessments.c[field]).distinct().where(*where.conditions())
        with self.database.reading() as connection:
            found = _NAMES.validate_python(connection.scalars(wanted).all())
        return sorted(found, key=lambda name: (natural_key(name), name))

    def by_version(self, rows: Iterable[Row], *, per_machine: bool = False) -> list[Row]:
        """Each code's rows from the oldest version to the newest. Those of one version keep their order."""
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in rows:
            groups.setdefault((row.code, row.machine if per_machine else ""), []).append(row)
        for (code, _), own in groups.items():
            wanted = {row.version for row in own}
            versions = in_version_order(
                [name for name in self._versions_by_date(Filter(code)) if name in wanted]
            )
            places = {name: place for place, name in enumerate(versions)}
            own.sort(key=lambda row: places[row.version])
        return [row for own in groups.values() for row in own]

    def _versions_by_date(self, where: Filter) -> list[str]:
        """By their first assessment, so that measuring an old version again does not make it new."""
        version = assessments.c.version
        wanted = select(version).where(*where.conditions()).group_by(version)
        with self.database.reading() as connection:
            found = connection.scalars(wanted.order_by(func.min(assessments.c.recorded_at), version))
            return _NAMES.validate_python(found.all())

    def series(self, where: Filter, by: Literal["version", "machine"] = "version") -> list[Entry]:
        """The latest assessment of each version or machine, in natural order. All else must be the same."""
        found = self.entries(where, order=by)
        for field in ("code", "case", "machine" if by == "version" else "version"):
            if len(names := sorted({getattr(entry, field) for entry in found})) > 1:
                shown = ", ".join(map(repr, names[:10]))
                raise InputError(f"The series has more than one {field}: {shown}.", f"Choose one {field}.")
        return list({getattr(entry, by): entry for entry in found}.values())

    def trend(self, where: Filter = _ALL, *, order: Order = "version") -> list[TrendPoint]:
        """Runtime and metrics at every point of the chosen assessments."""
        with self.database.reading() as connection:
            rows = read_trend(connection, where, order)
        return rows if order in _BY_DATE else self.by_version(rows, per_machine=order == "machine")

    def frame(self, where: Filter = _ALL, *, order: Order = "version") -> "pandas.DataFrame":
        """The trend with a column for each metric. `version` is a category in natural order."""
        import pandas

        rows = self.trend(where, order=order)
        columns = [name for name in TrendPoint.model_fields if name != "metrics"]
        table = pandas.DataFrame([row.model_dump() for row in rows], columns=columns)
        versions = list(dict.fromkeys(row.version for row in self.by_version(rows)))
        table["version"] = pandas.Categorical(table["version"], versions, ordered=True)
        return table.join(pandas.DataFrame([row.metrics for row in rows]))
