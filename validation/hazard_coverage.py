"""Coverage of the confidence intervals of smoothed hazards, at the default bandwidth.

Run it as `python validation/hazard_coverage.py [samples]`. The hazard is that of a Weibull with
shape 1.5, and each interval is set against the true hazard, so the smoothing bias counts too.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import survkit as sk

SHAPE, END = 1.5, 1.5
TIMES = np.array([0.1, 0.4, 0.7, 1.0, 1.3, 1.45])
HAZARD = SHAPE * TIMES ** (SHAPE - 1)
RIGHT, INTERVAL = "Surv(time, status) ~ 1", 'Surv(left, right, type="interval") ~ 1'


def event_times(rng, n, risk=1.0):
    return (rng.exponential(size=n) / risk) ** (1 / SHAPE)


def censored(rng, time, **columns):
    end = np.minimum(rng.uniform(0, 4, len(time)), END)
    return pd.DataFrame({"time": np.minimum(time, end), "status": time <= end, **columns})


def kaplan_meier(rng, n):
    return sk.survfit(RIGHT, censored(rng, event_times(rng, n)))


def delayed_entry(rng, n):
    data = censored(rng, event_times(rng, n), entry=rng.uniform(-0.3, 0.7, n).clip(0))
    return sk.survfit("Surv(entry, time, status) ~ 1", data[data.entry < data.time])


def sampling_weights(rng, n):
    data = censored(rng, event_times(rng, 2 * n))
    data["w"] = np.where(data.status, 1.5, 4.0)
    return sk.survfit(RIGHT, data[rng.random(2 * n) < 1 / data.w], weights="w")


def clusters(rng, n):
    """In each cluster of five, about 70% of the rows share one event time."""
    family = np.arange(n) // 5
    time = np.where(rng.random(n) < 0.7, event_times(rng, n)[family], event_times(rng, n))
    return sk.survfit(RIGHT, censored(rng, time, family=family), cluster="family")


def competing_risks(rng, n):
    time, other = event_times(rng, n), rng.exponential(2, n)
    data = censored(rng, np.minimum(time, other))
    data["cause"] = data.status * np.where(time < other, 1, 2)
    return sk.survfit("Surv(time, cause, censored=0) ~ 1", data)


def cox(rng, n, **options):
    x = rng.normal(size=n)
    data = censored(rng, event_times(rng, n, np.exp(0.7 * (x - 0.5))), x=x)
    return sk.coxph("Surv(time, status) ~ x", data, **options)


def robust_cox(rng, n):
    return cox(rng, n, robust=True)


def visits(rng, n, gap=0.25, staggered=True):
    time, first = event_times(rng, n), rng.uniform(0, gap, n) * staggered
    right, last = first + gap * np.ceil((time - first) / gap), END + first
    ends = {"left": np.clip(right - gap, 0, last), "right": np.where(time <= last, right, np.nan)}
    return sk.survfit(INTERVAL, pd.DataFrame(ends).round(8))


def shared_visits(rng, n):
    return visits(rng, n, staggered=False)


def current_status(rng, n):
    time, look = event_times(rng, n), rng.uniform(0, 1.75, n)
    ends = {"left": np.where(time > look, look, 0), "right": np.where(time > look, np.nan, look)}
    return sk.survfit(INTERVAL, pd.DataFrame(ends))


DESIGNS = {
    "Kaplan-Meier": kaplan_meier,
    "delayed entry": delayed_entry,
    "sampling weights": sampling_weights,
    "clusters of 5": clusters,
    "competing risks": competing_risks,
    "Cox": cox,
    "Cox, robust": robust_cox,
    "Turnbull, staggered visits": visits,
    "Turnbull, shared visits": shared_visits,
    "Turnbull, current status": current_status,
}


def coverage(design, n, samples):
    """Return the percentage of the intervals that cover, among those that exist."""
    rng, covered = np.random.default_rng(n), []
    cause = {"cause": 1} if design is competing_risks else {}
    for _ in range(samples):
        found = sk.predict(
            design(rng, n), {"x": [0.5]}, "hazard", times=TIMES, se_fit=True, **cause
        )
        low, high = np.ravel(found.conf_low), np.ravel(found.conf_high)
        covered.append(np.where(np.isnan(low), np.nan, (low <= HAZARD) & (high >= HAZARD)))
    return [*100 * np.nanmean(covered, axis=0), 100 * np.isnan(covered).mean()]


if __name__ == "__main__":
    warnings.simplefilter("ignore", sk.SurvkitWarning)
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| design | rows |", " | ".join(f"t = {t:g}" for t in TIMES), "| no interval |")
    print("|---" * (len(TIMES) + 3) + "|")
    for name, design in DESIGNS.items():
        for n in (200, 2000):
            cells = " | ".join(f"{value:.0f}" for value in coverage(design, n, samples))
            print(f"| {name} | {n:,} | {cells} |", flush=True)
