import numpy as np
import pandas as pd
import pytest

import survkit as sk


@pytest.fixture
def cells():
    """The population of reference/rates.R."""
    axes = {"age": range(96), "year": range(1970, 1996), "sex": ["F", "M"]}
    g = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    log_rate = -9.5 + 0.085 * g.age - 0.02 * (g.year - 1970) + 0.4 * (g.sex == "M")
    return g.assign(rate=np.exp(log_rate))


@pytest.fixture
def population(cells):
    return sk.RateTable(cells.sample(frac=1, random_state=1), by="sex")


@pytest.fixture
def rmap():
    return {"age": "age", "year": "dxyr + 0.3", "sex": "sex"}
