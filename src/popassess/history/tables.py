"""The tables as the newest migration leaves them. A test checks that the two agree."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

REVISION = "3"


def now() -> datetime:
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so none is stored."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


def _owner(*, primary_key: bool = True) -> Column[str]:
    link = ForeignKey("assessments.id", ondelete="CASCADE")
    return Column("assessment_id", Text, link, primary_key=primary_key, nullable=False)


def _checksum() -> Column[str]:
    """Of the row's content: see `checksums`."""
    return Column("checksum", Text, nullable=False)


metadata = MetaData()
_SortKey = Text().with_variant(Text(collation="C"), "postgresql")

assessments = Table(
    "assessments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("recorded_at", Moment, nullable=False, index=True),
    Column("code", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("case", Text, nullable=False),
    Column("code_key", _SortKey, nullable=False),
    Column("version_key", _SortKey, nullable=False),
    Column("machine_key", _SortKey, nullable=False),
    Column("search_text", Text, nullable=False),
    Column("scaling", Text, nullable=False),
    Column("points", Integer, nullable=False),
    Column("largest_point", Text, nullable=False),
    Column("runtime_s", Double),
    Column("parallel_efficiency", Double),
    Column("state", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("recipients", JSON, nullable=False),
    Column("branding", JSON, nullable=False),
    Column("doubts", JSON, nullable=False),
    Column("incomplete", Boolean, nullable=False),
    _checksum(),
)

points = Table(
    "points",
    metadata,
    _owner(),
    Column("position", Integer, primary_key=True),
    Column("ranks", Integer, nullable=False),
    Column("threads", Integer, nullable=False),
    Column("cores", Integer, nullable=False),
    Column("nodes", Integer),
    Column("repeats", Integer, nullable=False),
    Column("runtime_s", Double),
    Column("runtime_low_s", Double),
    Column("runtime_high_s", Double),
    Column("metrics", JSON, nullable=False),
    Column("doubts", JSON, nullable=False),
    _checksum(),
)

# assessment.json, the draft report, and the logo and templates that it was rendered with
files = Table(
    "files",
    metadata,
    _owner(),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
    _checksum(),
)

notes = Table(
    "notes",
    metadata,
    _owner(),
    Column("revision", Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("author", Text),  # who wrote it in the portal, or else
    Column("folder", Text),  # where it was taken from
    Column("saved_at", Moment, nullable=False),
    _checksum(),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner(primary_key=False),
    Column("notes_revision", Integer, nullable=False),
    Column("account", Text, nullable=False),
    Column("signer", Text, nullable=False),
    Column("approved_at", Moment, nullable=False),
    Column("subject", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("pdf_sha256", Text, nullable=False),
    Column("pdf", LargeBinary, nullable=False),
    Column("checked", Boolean, nullable=False),
    _checksum(),
    UniqueConstraint("assessment_id", "notes_revision", name="one_approval_per_revision"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("approval_id", Integer, ForeignKey("approvals.id", ondelete="CASCADE"), nullable=False),
    Column("recipient", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Moment, nullable=False),
    Column("sent_at", Moment),
    Column("error", Text, nullable=False),
    _checksum(),
    UniqueConstraint("approval_id", "recipient", name="one_delivery_per_recipient"),
)

staff = Table(
    "staff",
    metadata,
    Column("name", Text, primary_key=True),
    Column("full_name", Text, nullable=False),
    Column("password_hash", Text),  # None: logs in only through the proxy
    Column("disabled", Boolean, nullable=False),
    Column("failed_logins", Integer, nullable=False),
    Column("last_failure_at", Moment),
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_sha256", Text, primary_key=True),
    Column("name", Text, ForeignKey("staff.name", ondelete="CASCADE"), nullable=False),
    Column("expires_at", Moment, nullable=False),
)
