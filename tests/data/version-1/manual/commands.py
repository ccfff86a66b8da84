import popassess

runs = popassess.profiles.find_runs(["tests/data/recorded/weak"])
assessment = popassess.metrics.assess(map(popassess.profiles.read, runs), scaling="weak")
print(assessment.to_dict()["points"][-1]["metrics"]["global_efficiency"])
