"""Whether an assessment lacks points whose runs all failed."""

import json
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column(
        "assessments", sa.Column("incomplete", sa.Boolean, nullable=False, server_default=sa.false())
    )
    connection, metadata = op.get_bind(), sa.MetaData()
    metadata.reflect(connection, only=["assessments", "files"])
    assessments, files = metadata.tables["assessments"], metadata.tables["files"]
    for key in connection.scalars(sa.select(assessments.c.id)).all():
        wanted = sa.select(files.c.content).where(
            files.c.assessment_id == key, files.c.name == "assessment.json"
        )
        with suppress(
            KeyError, TypeError, ValueError, sa.exc.OperationalError
        ):  # reading it reports the damage
            if _lacks_points(connection.scalar(wanted)):
                connection.execute(
                    assessments.update().where(assessments.c.id == key).values(incomplete=True)
                )


def _lacks_points(measurements: bytes) -> bool:
    if b'"missing_points"' not in measurements:  # which spares most of them the parsing
        return False
    return any(warning["code"] == "missing_points" for warning in json.loads(measurements)["warnings"])
