"""The example data sets agree with R's copies and with their catalogue."""

import hashlib
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from survkit.data import describe_dataset, list_datasets, load_dataset
from survkit.errors import SurvkitError

ROOT = Path(__file__).parents[1]
IN_R = json.loads((ROOT / "tests/reference/datasets.json").read_text(encoding="utf-8"))["datasets"]
NAMES = sorted(path.stem for path in (ROOT / "datasets").glob("*.csv"))


def checksum(column: pd.Series) -> str:
    """Hash a column as reference/datasets.R does."""
    pattern = "{}" if column.dtype == "category" else "{:.15g}"
    text = ",".join(pattern.format(value) for value in column)
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:12]


@pytest.mark.parametrize("name", IN_R)
def test_values_and_levels_are_those_of_r(name: str) -> None:
    data = load_dataset(name)
    if name == "cosmesis":  # R's copy has no ids and another order of rows
        data = data.assign(open=data["rtime"].isna())
        data = data.sort_values(["treat", "open", "ltime", "rtime"]).drop(columns=["id", "open"])
    assert [(c, checksum(data[c])) for c in data] == list(IN_R[name]["checksums"].items())
    factors = data.select_dtypes("category")
    assert {c: list(map(str, data[c].cat.categories)) for c in factors} == IN_R[name]["levels"]


def test_lungtumor_gives_the_same_times_in_both_forms() -> None:
    mice = load_dataset("lungtumor")
    found = mice["status"] == 1
    assert list(mice["group"].cat.categories) == ["CE", "GE"]
    assert pd.crosstab(mice["group"], found).to_numpy().tolist() == [[69, 27], [13, 35]]
    assert mice["ltime"].equals(mice["death"].mask(found))
    assert mice["rtime"].equals(mice["death"].where(found))


def test_zidovudine_is_the_sas_listing_with_the_stated_changes() -> None:
    left = "0 15 12 17 13 0 6 0 14 12 13 12 12 0 0 0 0 3 4 1 13 0 0 6 0 2 1 0 0 2 0"
    right = (
        "16 26 26 26 26 24 26 15 26 26 26 26 26 18 14 17 15 26 26 11 19 6 11 26 6 12 17 14 25 11 14"
    )
    data = load_dataset("zidovudine")
    assert list(data["t_l"]) == [max(int(end) - 1, 0) for end in left.split()]
    assert list(data["t_r"].fillna(26)) == [int(end) for end in right.split()]
    assert data["t_r"].max() < 26


def test_the_list_covers_every_file() -> None:
    table = list_datasets()
    assert list(table) == ["name", "rows", "title", "response", "source", "terms"]
    assert sorted(table["name"]) == NAMES
    assert table.notna().all(axis=None)
    assert table.set_index("name").loc["lung", "rows"] == 228


@pytest.mark.parametrize("name", NAMES)
def test_columns_are_numbers_or_complete_categories(name: str) -> None:
    data = load_dataset(name)
    assert data.select_dtypes(exclude=["number", "category"]).columns.empty
    # Only those who progressed have a kind of malignancy.
    assert (
        data.drop(columns="pcdx", errors="ignore").select_dtypes("category").notna().all(axis=None)
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_description_covers_every_column(name: str) -> None:
    text, columns = describe_dataset(name), list(load_dataset(name))
    assert re.findall(r"^  (\S+)  +\S", text, re.MULTILINE) == columns
    (response,) = re.findall(r"^Response +Surv\((.*)\)$", text, re.MULTILINE)
    assert set(re.findall(r"[a-z]\w*", response.partition("type=")[0])) <= set(columns)
    assert "\nSource " in text
    assert "\nTerms " in text
    assert repr(text) == text


def test_each_call_returns_a_fresh_frame() -> None:
    first = load_dataset("aml")
    first.loc[0, "time"] = -1
    assert load_dataset("aml").loc[0, "time"] == 9


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("vetran", "no data set 'vetran'. Did you mean 'veteran'"),
        ("PBC", "Did you mean 'pbc'"),
        ("xyzzy", "'xyzzy'. The data sets are cosmesis, .*, mgus2"),
        (["lung"], "must be a string, not list"),
    ],
)
def test_an_unknown_name_is_refused(name: str, message: str) -> None:
    for function in (load_dataset, describe_dataset):
        with pytest.raises(SurvkitError, match=message):
            function(name)
