import pytest
from fitters import simulate

import survkit as sk


@pytest.fixture
def data():
    data = simulate(3)
    return data.assign(patient=[f"patient-{k}" for k in data.pair])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def reloaded(path):
    def through_a_file(fit, **options):
        sk.save(fit, path)
        return sk.load(path, **options)

    return through_a_file
