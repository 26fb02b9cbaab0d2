"""Develop a prognostic model in Rotterdam, and validate it on a German trial.

The outcome is recurrence or death within five years of surgery for node-positive breast cancer.
The figures and tables go to the folder `prognosis`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import survkit as sk

(out := Path("prognosis")).mkdir(exist_ok=True)
rotterdam = sk.load_dataset("rotterdam").query("nodes > 0")
# A death counts only if the patient was still being followed for recurrence.
died = (rotterdam["death"] == 1) & (rotterdam["dtime"] <= rotterdam["rtime"])
development = rotterdam.assign(
    years=rotterdam["rtime"] / 365.25, status=(rotterdam["recur"] == 1) | died
)
external = sk.load_dataset("gbsg").eval("years = rfstime / 365.25")
external["status"] = external["status"] == 1
external["size"] = pd.cut(external["size"], [0, 20, 50, np.inf], labels=["<=20", "20-50", ">50"])

# Develop the model, and a simple one to set it against.
candidates = (
    "ns(age, 3) + meno + size + I(grade == 3) + log(nodes) + log1p(pgr) + log1p(er) + hormon"
)
model = sk.step(sk.coxph(f"Surv(years, status) ~ {candidates}", development))
models = {"Nodes alone": sk.coxph("Surv(years, status) ~ log(nodes)", development), "Full": model}

# Correct it for optimism. Each resample places its own knots and chooses its own terms.
internal = sk.validate(model, times=5, n=100, seed=1)
print(internal, end="\n\n")
sk.table(internal).save(out / "internal.docx")

# Validate it on the other data. Nothing is refitted.
print(sk.concordance(models, external, timewt="n/G2", ymax=5), end="\n\n")
accuracy = sk.evaluate(models, external, times=[3, 5])
print(accuracy, end="\n\n")
sk.table(accuracy).save(out / "external.docx")
over_time = sk.evaluate(models, external, times=np.arange(1, 5.1, 0.25))
sk.plot(over_time)[0].figure.savefig(out / "accuracy.pdf")

agreement = sk.calibration(model, external, time=5)
print(agreement)
sk.plot(agreement, percent=True).figure.savefig(out / "calibration.pdf")
benefit = sk.net_benefit(models, external, time=5, thresholds=np.arange(20, 81) / 100)
sk.plot(benefit, percent=True).figure.savefig(out / "decision.pdf")
