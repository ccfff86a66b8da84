"""The tasks that run in the flow's own process. Jobs are in `job_tasks`.

Call them directly, never with `submit`: only the main thread gets signals. They cache and persist nothing,
since the study folder and the history already keep every result.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from prefect import State, Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import TaskRun
from prefect.states import Completed, Failed
from prefect.utilities.annotations import quote

from popassess.core.assessment import Assessment
from popassess.core.comparison import Comparison
from popassess.core.settings import Branding
from popassess.history import History
from popassess.history.deliveries import Delivery
from popassess.reports import Rendered, mail, write_comparison
from popassess.service.delivery import deliver_one
from popassess.service.publishing import Published, publish
from popassess.support.error_masking import known_secrets, masked_errors
from popassess.support.masking import mask_secrets

_Value = TypeVar("_Value")


def opaque(value: _Value) -> _Value:
    """For a large argument, which Prefect would otherwise search all through for other tasks' results."""
    return cast("_Value", quote(value))


@task(name="build", task_run_name="Build {name}", cache_policy=NO_CACHE, persist_result=False)
def build(name: str, run_build: Callable[[], str]) -> None:
    with masked_errors():
        tail = run_build()
    if tail:
        get_run_logger().info("The end of the build's log:\n%s", mask_secrets(tail, known_secrets()))


@task(name="prepare-profiler", task_run_name="Prepare {name}", cache_policy=NO_CACHE, persist_result=False)
def prepare_profiler(name: str, prepare: Callable[[], None]) -> None:
    with masked_errors():
        prepare()


@task(name="analyse", task_run_name="Analyse the profiles", cache_policy=NO_CACHE, persist_result=False)
def analyse(assess: Callable[[], Assessment]) -> Assessment:
    with masked_errors():
        assessment = assess()
    logger, secrets = get_run_logger(), known_secrets()
    logger.info("Assessed the points %s.", ", ".join(point.label for point in assessment.points))
    if assessment.warnings:
        logger.warning("%s", mask_secrets("\n".join(each.message for each in assessment.warnings), secrets))
    return assessment


@task(name="render-report", task_run_name="Render the report", cache_policy=NO_CACHE, persist_result=False)
def render_report(
    assessment: Assessment, folder: Path, branding: Branding, recipients: Sequence[str] = ()
) -> Published:
    """Also records it in the history, as a draft."""
    with masked_errors():
        published = publish(assessment, folder, branding, recipients)
    rendered = published.rendered
    get_run_logger().info("Wrote %s, and recorded it as %s.", rendered.pdf or rendered.html, published.id)
    return published


@task(
    name="render-comparison",
    task_run_name="Render the comparison",
    cache_policy=NO_CACHE,
    persist_result=False,
)
def render_comparison(
    comparison: Comparison, folder: Path, branding: Branding, notes: tuple[str, str]
) -> Rendered:
    with masked_errors():
        return write_comparison(comparison, folder, branding=branding, notes=notes)


@task(name="deliver", task_run_name="Deliver mail {delivery_id}", cache_policy=NO_CACHE, persist_result=False)
def deliver(history: History, delivery_id: int) -> State[Any]:
    """One try at one recipient. The history holds the time of the next."""
    with masked_errors():
        delivery = deliver_one(history, delivery_id)
    if delivery is None:
        return Completed(name="Skipped", message="Another process sent it, or the approval was withdrawn.")
    message = mask_secrets(
        f"Attempt {delivery.attempts} for {delivery.recipient}: {delivery.state}. {delivery.error}".strip(),
        known_secrets(),
    )
    get_run_logger().info("%s", message)
    if delivery.state == "sent":
        return Completed(message=message, data=delivery)
    return Failed(
        name="Postponed" if delivery.state == "pending" else "Failed", message=message, data=delivery
    )


def deliver_as_task(history: History, delivery_id: int) -> Delivery | None:
    """A mail that was not accepted fails its task, but not the flow."""
    outcome: object = deliver(history, delivery_id, return_state=True).result(raise_on_failure=False)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome if isinstance(outcome, Delivery) else None


def _is_temporary(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    error = state.result(raise_on_failure=False)
    return isinstance(error, mail.MailError) and error.outlook == "temporary" and mail.is_configured()


@task(
    name="notify-staff",
    task_run_name="Notify {recipient}",
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=3,
    retry_delay_seconds=[5, 60, 300],
    retry_condition_fn=_is_temporary,
)
def notify_staff(recipient: str, subject: str, text: str) -> None:
    """Retried, because the next check does not report the same slow-down again."""
    with masked_errors():
        mail.send(mail.configured_server(), recipient, subject, text)
