"""A run of a deployment, as Prefect's API shows it."""

import uuid

from popassess.history import History
from tests.helpers.service import wait_until


def history_of(service):
    return History.open(f"sqlite:///{service.folder}/home/history.sqlite")


class Run:
    def __init__(self, service, flow, state=None, queue=None, **parameters):
        self.service = service
        deployment = service.prefect("GET", f"deployments/name/{flow}/sandbox")["id"]
        body = {"parameters": parameters, "idempotency_key": uuid.uuid4().hex, "state": state}
        body["work_queue_name"] = queue
        self.id = service.prefect("POST", f"deployments/{deployment}/create_flow_run", body)["id"]

    @classmethod
    def shown_in(cls, browser, service):
        run = cls.__new__(cls)
        run.service, run.id = service, browser.run_id()
        return run

    def read(self):
        return self.service.prefect("GET", f"flow_runs/{self.id}")

    def ending(self):
        def state():
            now = self.read()["state"]
            return now["type"] in ("COMPLETED", "FAILED", "CANCELLED") and now

        return wait_until(state, "the run has ended")

    def artifacts(self):
        found = self.service.prefect("POST", "artifacts/filter", {"flow_runs": {"id": {"any_": [self.id]}}})
        return {artifact["key"]: artifact["data"] for artifact in found}

    def tasks(self):
        """By name."""
        found = self.service.prefect("POST", "task_runs/filter", {"flow_runs": {"id": {"any_": [self.id]}}})
        return {task["name"]: task for task in found}

    def task_states(self):
        return {name: task["state_name"] for name, task in self.tasks().items()}

    def job_states(self):
        return [state for name, state in self.task_states().items() if "profiled run" in name]

    def history_of(self, task):
        states = self.service.prefect("GET", f"task_run_states/?task_run_id={task['id']}")
        return [state["name"] for state in states]

    def log(self, task=None):
        wanted = {"task_run_id": {"any_": [task["id"]]}} if task else {"flow_run_id": {"any_": [self.id]}}
        found = self.service.prefect("POST", "logs/filter", {"logs": wanted})
        return "\n".join(line["message"] for line in found)
