"""Simulate the coverage and convergence of `poisson`, and of the gamma and generalized F families.

python validation/poisson_gamma_genf.py coverage [WORD]
python validation/poisson_gamma_genf.py poisson [DATA SETS]     # convergence
python validation/poisson_gamma_genf.py gamma [DATA SETS]
python validation/poisson_gamma_genf.py genf [DATA SETS]
python validation/poisson_gamma_genf.py dispersion              # how often the note appears
"""

import sys
import warnings
from collections import Counter
from functools import partial

import convergence
import numpy as np
import pandas as pd
from coverage import (
    REPLICATES,
    ROWS,
    TRUTH,
    Rng,
    Study,
    aft,
    by_visits,
    cohort,
    coverage,
    exponential_ph,
)
from scipy import optimize, special, stats

import survkit as sk
from survkit.arrays import Bools, Floats

COUNTS = "d ~ x + g + offset(log(py))"


def counts(rng: Rng, rows: int = ROWS, variance: float = 0.0, rate: float = 1.0) -> pd.DataFrame:
    """Return subjects in threes, who share a gamma frailty if it has a `variance`."""
    x, g, py = rng.normal(size=rows), rng.integers(0, 2, rows), rng.uniform(0.1, 2, rows)
    family = np.arange(rows) // 3
    frailty = rng.gamma(1 / variance, variance, rows)[family] if variance else 1
    d = rng.poisson(rate * frailty * py * np.exp(TRUTH["x"] * x + TRUTH["g"] * g))
    return pd.DataFrame({"x": x, "g": g, "py": py, "d": d, "family": family})


def split(rng: Rng) -> sk.Fit:
    """Fit a rate for each of three bands of follow-up."""
    data = cohort(exponential_ph, rng)
    data = sk.survsplit("Surv(time, status) ~ x + g", data, cut=[0.5, 1.2], episode="band")
    return sk.poisson("status ~ x + g + factor(band) + offset(log(time - tstart))", data)


def oversampled(rng: Rng) -> sk.Fit:
    """Keep every subject with an event, and 40% of the others."""
    data = counts(rng, 2 * ROWS)
    data = data[(data.d > 0) | (rng.random(len(data)) < 0.4)]
    return sk.poisson(COUNTS, data, weights="ifelse(d > 0, 1, 2.5)")


STUDIES: dict[str, Study] = {
    "`poisson`": lambda rng: sk.poisson(COUNTS, counts(rng)),
    "`poisson`, 12 rows of large counts": lambda rng: sk.poisson(
        COUNTS, counts(rng, 24, rate=30).groupby("g").head(6)
    ),
    "`poisson`, split follow-up": split,
    "`poisson`, sampling weights": oversampled,
    "`poisson`, overdispersed clusters": lambda rng: sk.poisson(
        COUNTS, counts(rng, 2 * ROWS, 0.5), cluster="family"
    ),
    "`intervalreg`, gamma": by_visits("gamma", lambda lp, rng: rng.gamma(2, np.exp(lp) / 2)),
    "`intervalreg`, generalized F": by_visits(
        "genf", lambda lp, rng: np.exp(lp) * rng.f(3, 6, len(lp)) ** 0.6
    ),
    "`intervalreg`, generalized F with P = 0": by_visits("genf", aft(stats.loggamma, 2)),
}


def until_fitted(study: Study, errors: list[sk.SurvkitError], rng: Rng) -> sk.Fit:
    """Draw again after a data set whose likelihood has no maximum, and note it."""
    while True:
        try:
            return study(rng)
        except sk.SurvkitError as error:
            if "no maximum" not in str(error):
                raise
            errors.append(error)


def report_coverage(words: list[str]) -> None:
    """Print the rows of the coverage table."""
    print("| fit | data sets | x | g |\n|---|---|---|---|")
    for seed, (name, study) in enumerate(STUDIES.items(), start=200):
        if all(word in name for word in words):
            for start, count in (seed, REPLICATES), (seed + 100, 3 * REPLICATES):
                errors: list[sk.SurvkitError] = []
                covered = coverage(partial(until_fitted, study, errors), start, count)
                sets = f"{count:,}" + f" (and {len(errors)} with no maximum)" * bool(errors)
                print(f"| {name} | {sets} | {covered['x']:.1f} | {covered['g']:.1f} |", flush=True)
                if covered.between(93, 97).all():
                    break


def report_dispersion() -> None:
    """Print how often the printout remarks on overdispersion."""
    print("| rows | rate | Poisson | frailty variance 0.5 |\n|---|---|---|---|")
    rng = np.random.default_rng(0)
    for rows, rate in (15, 30.0), (60, 3.0), (300, 1.0), (3000, 0.1):
        shares = [
            np.mean(
                [
                    "vary more" in str(sk.poisson(COUNTS, counts(rng, rows, variance, rate)))
                    for _ in range(REPLICATES)
                ]
            )
            for variance in (0, 0.5)
        ]
        print(f"| {rows:,} | {rate:g} | {shares[0]:.1%} | {shares[1]:.1%} |")


def vanishing_rows(x: Floats, d: Floats) -> Bools:
    """Mark, by linear programming, the rows whose rate can fall to 0 while no other changes."""
    none, (n, p) = d == 0, x.shape
    found = optimize.linprog(
        np.append(np.zeros(p), -np.ones(n)),
        np.hstack([x, np.eye(n)])[none],
        np.zeros(none.sum()),
        np.hstack([x, np.eye(n)])[~none],
        np.zeros(n - none.sum()),
        [(None, None)] * p + [(0, int(each)) for each in none],
    )
    return np.asarray(found.x[p:] > 0.5)


def poisson_rival(x: Floats, d: Floats, py: Floats) -> tuple[float, Bools]:
    """Return the likelihood's upper limit, and the coefficients that the rows left do not fix."""
    kept = ~vanishing_rows(x, d)
    x, d, offset = x[kept], d[kept], np.log(py[kept])
    left, sizes, axes = np.linalg.svd(x)
    rank = np.count_nonzero(sizes > 1e-9)
    z = left[:, :rank]
    found = optimize.minimize(
        lambda b: special.kl_div(d, np.exp(z @ b + offset)).sum(),
        z.T @ (np.log(d + 0.5) - offset),
        jac=lambda b: z.T @ (np.exp(z @ b + offset) - d),
    )
    saturated = special.xlogy(d, d) - d - special.gammaln(d + 1)
    return saturated.sum() - found.fun, np.asarray((abs(axes[rank:]) > 1e-7).any(axis=0))


def poisson_trial(seed: int) -> str:
    """Fit few rows, whose rates and exposures span orders of magnitude, and judge the result."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([12, 24, 96]))
    x, g, h = rng.standard_t(3, n), np.arange(n) % 3, np.arange(n) % 2
    py = np.exp(rng.normal(size=n) * rng.uniform(0, 3))
    mean = py * np.exp(rng.uniform(-2, 2) * x.clip(-3, 3) + 2 * rng.normal(size=3)[g])
    mean *= rng.gamma(0.5, 2, n) ** (seed % 2)
    d = rng.poisson(mean / mean.sum() * 10 ** rng.uniform(0.5, 6)) + (np.arange(n) == 0)
    design = np.column_stack([np.ones(n), x, g == 1, g == 2, h, h * (g == 1), h * (g == 2)])
    best, infinite = poisson_rival(design, d, py)
    # The rival gets tidy numbers; survkit gets calendar years and an arbitrary unit of exposure.
    raw = {"d": d, "x": 2000 + 10 * x, "g": g, "h": h, "py": py * 10 ** rng.uniform(-6, 9)}
    fit = sk.poisson("d ~ x + factor(g) * h + offset(log(py))", raw)
    if not fit.converged:
        return "unconverged"
    if fit.loglik < best - 1e-5:
        return "silently short"
    if set(fit.infinite) - {"(Intercept)"} != set(np.array(fit.names)[1:][infinite[1:]]):
        return "disputed"
    if not fit.loglik < best + 1e-5:
        return "rival short"
    return "infinite" if fit.infinite else "maximum"


def report_poisson(count: int) -> None:
    """Print how the fits end."""
    ends = Counter(map(poisson_trial, range(count)))
    names = ("maximum", "infinite", "rival short", "unconverged", "disputed", "silently short")
    print(f"| data sets | {' | '.join(names)} |\n{'|---' * 7}|")
    print(f"| {count:,} | {' | '.join(f'{ends[name]:,}' for name in names)} |")


def gamma(t: Floats, main: Floats, ln_shape: Floats) -> tuple[Floats, Floats]:
    """Return log S and log f, where t / exp(main) is a standard gamma."""
    a, x = np.exp(ln_shape), t / np.exp(main)
    below, above = special.gammainc(a, x), special.gammaincc(a, x)
    log_s = np.where(below < 0.5, np.log1p(-below), np.log(above))
    return log_s, a * np.log(x) - x - special.gammaln(a) - np.log(t)


def genf(t: Floats, mu: Floats, ln_sigma: Floats, q: Floats, ln_p: Floats) -> tuple[Floats, Floats]:
    """Return log S and log f, where exp(delta z) has an F distribution."""
    delta = np.sqrt(q * q + 2 * np.exp(np.maximum(ln_p, -10)))  # below which this loses its digits
    s1, s2 = 2 / (delta * (delta + q)), 2 / (delta * (delta - q))
    logit = np.log(s1 / s2) + delta * (np.log(t) - mu) / np.exp(ln_sigma)
    log_f = s1 * special.log_expit(logit) + s2 * special.log_expit(-logit) - special.betaln(s1, s2)
    # The tail on the side of the logit, with its leading term where the argument would underflow.
    near, far = np.where(logit < 0, s1, s2), np.where(logit < 0, s2, s1)
    tail = np.log(special.betainc(near, far, special.expit(-abs(logit))))
    tail = np.where(abs(logit) > 100, log_f - np.log(near), tail)
    log_s = np.where(logit < 0, np.log1p(-np.exp(tail)), tail)
    log_s[(logit < 0) & (log_s < -15)] = np.nan
    return log_s, log_f + np.log(delta / t) - ln_sigma


convergence.FAMILIES |= {"gamma": ("gamma", "aft", gamma, 1), "genf": ("genf", "aft", genf, 3)}

if __name__ == "__main__":
    warnings.simplefilter("ignore", sk.SurvkitWarning)
    task, *rest = sys.argv[1:] or ["coverage"]
    with np.errstate(all="ignore"):
        if task == "coverage":
            report_coverage(rest)
        elif task == "dispersion":
            report_dispersion()
        elif task == "poisson":
            report_poisson(int(rest[0]) if rest else 3000)
        else:
            convergence.main(int(rest[0]) if rest else 1000, [task])
