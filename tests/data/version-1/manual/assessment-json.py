from pathlib import Path

from popassess.core.assessment import Assessment
from popassess.metrics import assess, recompute
from popassess.profiles import read

assess(read(path) for path in ["runs/2", "runs/4"]).to_dict()  # this JSON
recompute(Assessment.load(Path("out")), scaling="weak", model="additive", reference=4)  # needs no profiles
