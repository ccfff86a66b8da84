"""The names under which our flows and their runs are known in Prefect."""

STUDY_FLOW = "assess-study"
PLAN_FLOW = "plan-study"
ANALYSIS_FLOW = "analyse-profiles"
COMPARISON_FLOW = "compare"
REGRESSION_FLOW = "check-regressions"
UPKEEP_FLOW = "tend"
FLOWS = [STUDY_FLOW, PLAN_FLOW, ANALYSIS_FLOW, COMPARISON_FLOW, REGRESSION_FLOW, UPKEEP_FLOW]

# The labels of a flow run
ASSESSMENT = "popassess.assessment"
FOLDER = "popassess.folder"
STUDY_FILE = "popassess.study-file"
CODE = "popassess.code"
VERSION = "popassess.version"
STARTED_BY = "popassess.started-by"
RESUMES = "popassess.resumes"
HAS_JOBS = "popassess.has-jobs"  # true while a cancel would have jobs to stop
CANCEL_PROBLEM = "popassess.cancel-problem"

# The keys of its table artifacts
JOBS_TABLE = "jobs"
PLAN_TABLE = "plan"
