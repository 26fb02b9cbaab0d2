"""The public functions that are also methods: `fit.predict(...)` is `sk.predict(fit, ...)`.

The classes lie below these functions and cannot import them. So they declare the methods, and this
module binds them. survkit's own code calls the functions, never these methods. In the same
way it hands the decorator `public` the explanation of wrong calls.
"""

from survkit.api.plot import plot
from survkit.api.wrong_calls import explain
from survkit.errors import explainers
from survkit.estimation.model import Model
from survkit.output.report import Plotted
from survkit.prediction.curve_tables import Curves
from survkit.prediction.prediction_verb import predict
from survkit.prediction.residual_verb import residuals

Model.predict = Curves.predict = predict
Model.residuals = Curves.residuals = residuals
Plotted.plot = plot
explainers.append(explain)
