"""Develop a prognostic model in Rotterdam, save it, and validate it on a German trial.

The outcome is recurrence or death within five years of surgery for node-positive breast cancer.
The models, figures and tables go to the folder `prognosis`.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import survkit as sk

OUT = Path("prognosis")


def develop():
    rotterdam = sk.load_dataset("rotterdam").query("nodes > 0")
    # A death counts only if the patient was still being followed for recurrence.
    died = (rotterdam["death"] == 1) & (rotterdam["dtime"] <= rotterdam["rtime"])
    data = rotterdam.assign(
        years=rotterdam["rtime"] / 365.25, status=(rotterdam["recur"] == 1) | died
    )
    candidates = (
        "ns(age, 3) + meno + size + I(grade == 3) + log(nodes) + log1p(pgr) + log1p(er) + hormon"
    )
    model = sk.step(sk.coxph(f"Surv(years, status) ~ {candidates}", data))

    # Correct it for optimism. Each resample places its own knots and chooses its own terms.
    internal = sk.validate(model, times=5, n=100, seed=1)
    print(internal, end="\n\n", flush=True)
    sk.table(internal).save(OUT / "internal.docx")

    # Save it, with a simple model to set it against. Neither file holds a patient's row.
    sk.save(model, OUT / "full.json")
    sk.save(sk.coxph("Surv(years, status) ~ log(nodes)", data), OUT / "nodes.json")


def validate_externally():
    model = sk.load(OUT / "full.json")
    models = {"Nodes alone": sk.load(OUT / "nodes.json"), "Full": model}
    external = sk.load_dataset("gbsg").eval("years = rfstime / 365.25")
    external["status"] = external["status"] == 1
    external["size"] = pd.cut(
        external["size"], [0, 20, 50, np.inf], labels=["<=20", "20-50", ">50"]
    )

    print(sk.concordance(models, external, timewt="n/G2", ymax=5), end="\n\n")
    accuracy = sk.evaluate(models, external, times=[3, 5])
    print(accuracy, end="\n\n")
    sk.table(accuracy).save(OUT / "external.docx")
    over_time = sk.evaluate(models, external, times=np.arange(1, 5.1, 0.25))
    sk.plot(over_time)[0].figure.savefig(OUT / "accuracy.pdf")

    agreement = sk.calibration(model, external, time=5)
    print(agreement)
    sk.plot(agreement, percent=True).figure.savefig(OUT / "calibration.pdf")
    benefit = sk.net_benefit(models, external, time=5, thresholds=np.arange(20, 81) / 100)
    sk.plot(benefit, percent=True).figure.savefig(OUT / "decision.pdf")


if __name__ == "__main__":
    if sys.argv[1:] == ["validate"]:
        validate_externally()
    else:
        OUT.mkdir(exist_ok=True)
        develop()
        # A new process stands in for another hospital, which has only the saved files.
        subprocess.run([sys.executable, __file__, "validate"], check=True)
