"""The whole service on one machine: Prefect's server and worker, the deployments and the portal."""
