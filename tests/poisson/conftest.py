import pandas as pd
import pytest


@pytest.fixture
def doctors():
    """Coronary deaths by smoking and age band, as in reference/poisson.R."""
    return pd.DataFrame(
        {
            "d": [32, 104, 206, 186, 102, 2, 12, 28, 28, 31],
            "py": [52407, 43248, 28612, 12663, 5317, 18790, 10673, 5710, 2585, 1462],
            "smoke": [1] * 5 + [0] * 5,
            "age": [*"abcde"] * 2,
            "w": [1, 2, 3, 1, 2, 3, 1, 2, 3, 1],
        }
    )
