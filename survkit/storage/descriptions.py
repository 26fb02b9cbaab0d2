"""What a file says of the response, the sampling and the fit itself."""

from collections.abc import Mapping

import numpy as np

from survkit.arrays import Floats
from survkit.errors import silenced
from survkit.estimation.fit import Fit
from survkit.frame import Response
from survkit.frame.accepts import RESPONSES
from survkit.output.report import Report
from survkit.storage.models import Description
from survkit.storage.records import Json, Record, written

_MOST_ROWS = 2**53
_DESIGN = ("weights", "cluster", "id")


def write_response(fit: Fit, cause: str | None) -> Json:
    response = fit.frame.response
    times = np.concatenate([response.left, response.right])
    times = times[np.isfinite(times)]
    return {
        "kind": response.kind,
        "causes": list(response.causes),
        "modelled_cause": cause,
        "time_label": response.time_label,
        "single_precision": response.single,
        "span": written([min(times.min(), 0), times.max()]),
    }


def write_sampling(fit: Fit) -> Json:
    design = fit._design_expressions
    return {name: design.get(name) for name in _DESIGN} | {
        "given_as_values": [name for name in _DESIGN if design.get(name, "") is None],
        "weight_type": fit.frame.sampling.kind,
    }


def write_printout(fit: Fit) -> Json:
    with silenced():
        printout = fit.summary()

    def lines(texts: Mapping[str, str]) -> list[Json]:
        return [{"name": name, "text": text} for name, text in texts.items()]

    return {
        "title": fit.title,
        "rows": fit.n,
        "events": fit.n_events,
        "log_likelihood": written(fit.loglik),
        "standard_errors": fit._variance_name if fit.robust else "model-based",
        "facts": lines(printout.facts),
        "findings": lines(printout.findings),
        "warnings": fit._fit_warnings(),
        "notes": [note for note in printout.notes if not note.startswith("Warning: ")],
    }


def read_description(file: Record, steps: Floats) -> Description:
    """Read the three parts. `steps` are the times at which the baseline changes."""
    response, sampling, fit = map(file.record, ("response", "sampling", "fit"))
    times = np.append(response.numbers("span", 2), steps)
    kind, causes = response.choice("kind", RESPONSES), response.texts("causes")
    if bool(causes) != (kind == "competing"):
        raise response.fault("causes", "go with competing risks")
    label, single = response.text("time_label"), response.flag("single_precision")
    warnings, notes = (fit.texts(key, distinct=False) for key in ("warnings", "notes"))
    facts, findings = (
        {name: line.text("text") for name, line in fit.named(key).items()}
        for key in ("facts", "findings")
    )
    notes = (*(f"Warning: {text}" for text in warnings), *notes)
    named = {key: sampling.optional_text(key) for key in _DESIGN}
    as_values = sampling.texts("given_as_values")
    named = {key: text for key, text in named.items() if text is not None or key in as_values}
    weight_type = sampling.choice("weight_type", ("none", "frequency", "sampling"))
    named |= {"weight_type": weight_type} if "weights" in named else {}
    return Description(
        Report(fit.text("title"), file.record("formula").text("text"), facts, (), findings, notes),
        warnings,
        fit.text("standard_errors"),
        named,
        Response(kind, times, times, causes=causes, time_label=label, single=single),
        response.optional_text("modelled_cause"),
        fit.whole("rows", 1, _MOST_ROWS),
        fit.whole("events", 0, _MOST_ROWS),
        fit.number("log_likelihood", "any"),
    )
