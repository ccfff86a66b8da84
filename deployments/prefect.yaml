# The deployments of one cluster. On its login node, with the service's environment loaded:
#   prefect work-pool create --type process "$POPASSESS_CLUSTER"
#   prefect --no-prompt deploy --all --prefect-file prefect.yaml
# Each deployment and the work pool take the cluster's name from POPASSESS_CLUSTER.
name: popassess

# popassess is installed on the login node, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $POPASSESS_HOME }}"

definitions:
  cluster: &cluster
    name: "{{ $POPASSESS_CLUSTER }}"
    work_pool:
      name: "{{ $POPASSESS_CLUSTER }}"
      job_variables:
        stream_output: false  # a flow must outlive its worker; its log is in Prefect's UI

deployments:
  - <<: *cluster
    entrypoint: popassess.flows.study.assess_study

  - <<: *cluster
    entrypoint: popassess.flows.planning.plan_study

  - <<: *cluster
    entrypoint: popassess.flows.service.analyse_profiles

  - <<: *cluster
    entrypoint: popassess.flows.service.compare_assessments

  - <<: *cluster
    entrypoint: popassess.flows.regression.check_regressions
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    schedules:
      - cron: "0 2 * * 6"  # Saturdays, 02:00 UTC

  - <<: *cluster
    entrypoint: popassess.flows.service.tend
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    schedules:
      - interval: 300
