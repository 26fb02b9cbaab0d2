from pathlib import Path

import pandas as pd
import pytest
from multistate.definitions import STATES


@pytest.fixture
def awkward():
    """Shuffled histories with ties, recovery, self-transitions, gaps and late entry."""
    kinds = {
        "state": pd.CategoricalDtype(STATES),
        "event": pd.CategoricalDtype(["censor", *STATES]),
    }
    return pd.read_csv(Path(__file__).parents[1] / "reference" / "multistate.csv", dtype=kinds)
