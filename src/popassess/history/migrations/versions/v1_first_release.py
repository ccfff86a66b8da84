"""The first release's tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _link(name: str, kind: Any, target: str) -> sa.Column[Any]:
    return sa.Column(name, kind, sa.ForeignKey(target, ondelete="CASCADE"), nullable=False)


def _part_of_assessment(table: str, key: str, *columns: sa.Column[Any]) -> None:
    owner = _link("assessment_id", sa.Text, "assessments.id")
    op.create_table(table, owner, *columns, sa.PrimaryKeyConstraint("assessment_id", key))


def upgrade() -> None:
    sort_key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "assessments",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("recorded_at", sa.DateTime, nullable=False, index=True),
        *_required(sa.Text, "code", "version", "machine", "case", "search_text"),
        *_required(sort_key, "code_key", "version_key", "machine_key"),
        *_required(sa.Text, "scaling", "largest_point", "state", "folder"),
        *_required(sa.Integer, "points"),
        *_optional(sa.Double, "runtime_s", "parallel_efficiency"),
        *_required(sa.JSON, "recipients", "branding"),
    )
    _part_of_assessment(
        "points",
        "position",
        *_required(sa.Integer, "position", "ranks", "threads", "cores", "repeats"),
        *_optional(sa.Integer, "nodes"),
        *_optional(sa.Double, "runtime_s", "runtime_low_s", "runtime_high_s"),
        *_required(sa.JSON, "metrics"),
    )
    _part_of_assessment("files", "name", *_required(sa.Text, "name"), *_required(sa.LargeBinary, "content"))
    _part_of_assessment(
        "notes",
        "revision",
        *_required(sa.Integer, "revision"),
        *_required(sa.Text, "text"),
        *_optional(sa.Text, "author", "folder"),
        *_required(sa.DateTime, "saved_at"),
    )
    op.create_table(
        "approvals",
        sa.Column("id", sa.Integer, primary_key=True),
        _link("assessment_id", sa.Text, "assessments.id"),
        *_required(sa.Integer, "notes_revision"),
        *_required(sa.DateTime, "approved_at"),
        *_required(sa.Text, "account", "signer", "subject", "message", "pdf_sha256"),
        *_required(sa.LargeBinary, "pdf"),
        sa.UniqueConstraint("assessment_id", "notes_revision", name="one_approval_per_revision"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Integer, primary_key=True),
        _link("approval_id", sa.Integer, "approvals.id"),
        sa.Column("state", sa.Text, nullable=False, index=True),
        *_required(sa.Text, "recipient", "error"),
        *_required(sa.Integer, "attempts"),
        *_required(sa.DateTime, "due_at"),
        *_optional(sa.DateTime, "sent_at"),
        sa.UniqueConstraint("approval_id", "recipient", name="one_delivery_per_recipient"),
    )
    op.create_table(
        "staff",
        sa.Column("name", sa.Text, primary_key=True),
        *_required(sa.Text, "full_name"),
        *_optional(sa.Text, "password_hash"),
        *_required(sa.Boolean, "disabled"),
        *_required(sa.Integer, "failed_logins"),
        *_optional(sa.DateTime, "last_failure_at"),
    )
    op.create_table(
        "sessions",
        sa.Column("token_sha256", sa.Text, primary_key=True),
        _link("name", sa.Text, "staff.name"),
        *_required(sa.DateTime, "expires_at"),
    )
