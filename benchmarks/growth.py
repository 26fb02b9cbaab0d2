"""How survkit's time and memory grow with the rows, and on awkward shapes of data.

python benchmarks/growth.py [JOB ... | shapes]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from cohorts import followed
from jobs import DATA, RIGHT, survkit, terms
from run import measure

import survkit as sk


def at_size(name, factor):
    make, n = DATA[name]
    return measure(survkit()[name], make(factor * n), memory=True, patience=30)


def growth(names):
    print("| job | rows | seconds | MB | time grew | memory grew |\n" + "|---" * 6 + "|")
    for name in names:
        # Each has a new process, or it would gain from memory that an earlier job set free.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            small, large = pool.map(at_size, [name, name], [1, 10])
        n = DATA[name][1]
        grew = f"{large[0] / small[0]:.1f} | {large[2] / small[2]:.1f}"
        print(f"| {name} | {10 * n:,} | {large[0]:.2g} | {large[2]:,.0f} | {grew} |", flush=True)


def shapes():
    n = 1_000_000
    data = followed(n, 10).assign(s=np.arange(n) % 100_000, id=np.arange(n) // 2)
    distinct, formula = followed(n, 10, whole_days=False), RIGHT + terms(data)
    people = pd.DataFrame({"id": np.arange(100_000), "end": 11.0, "dead": 1})
    people = sk.tmerge(people, people, id="id", death="event(end, dead)")
    labs = pd.DataFrame({"id": np.arange(n) // 10, "day": np.arange(n) % 10, "value": data["x1"]})
    jobs = {
        "coxph, all times distinct": lambda _: sk.coxph(formula, distinct).loglik,
        "coxph, 100,000 strata": lambda _: sk.coxph(formula + " + strata(s)", data).loglik,
        "coxph, 500,000 clusters": lambda _: sk.coxph(formula + " + cluster(id)", data).se.iloc[0],
        "survfit, 100,000 curves": lambda _: len(sk.tidy(sk.survfit(RIGHT + "s", data))),
        "tmerge, a million updates": lambda _: len(
            sk.tmerge(people, labs, id="id", x="tdc(day, value)")
        ),
    }
    print("| a million rows | seconds | MB |\n|---|---|---|")
    for name, job in jobs.items():
        seconds, _, peak = measure(job, None, memory=True)
        print(f"| {name} | {seconds:.2g} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    chosen = sys.argv[1:] or [*(name for name in DATA if not name.endswith("small")), "shapes"]
    if jobs := [name for name in chosen if name != "shapes"]:
        growth(jobs)
    if "shapes" in chosen:
        shapes()
