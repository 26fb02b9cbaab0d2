"""A damaged file gets a clear error, and a harmless change of layout gets none."""

import copy
import json
import os
import pickle
import random
import stat
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from saved_models import ENV, FOLDER, NAMES, outcome, recorded

import survkit as sk
from survkit.errors import silenced
from survkit.storage.files import VERSION, checksum, parsed

STRANGERS = [None, True, "", "x", "Infinity", 0, -1, 0.5, 1e300, 1e15, [], [[]], [None], ["x"], {}]
ROUNDS = int(os.environ.get("SURVKIT_FUZZ_ROUNDS", "60"))


def places(item):
    """Yield each container with each of its keys, but only the ends of a list of numbers."""
    keys = item if isinstance(item, dict) else range(len(item)) if isinstance(item, list) else ()
    for key in keys:
        if not isinstance(item[key], float) or key in (0, len(item) - 1) or isinstance(key, str):
            yield item, key
            yield from places(item[key])


def mutated(content, rng):
    content = copy.deepcopy(content)
    spots = list(places(content))
    holder, key = rng.choice(spots)
    other = rng.choice(spots)
    match rng.randrange(4):
        case 0:
            del holder[key]
        case 1:
            holder[key] = copy.deepcopy(other[0][other[1]])
        case _:
            holder[key] = rng.choice(STRANGERS)
    return content


def signed(content):
    return json.dumps(content | {"checksum": checksum(parsed(json.dumps(content)))})


def original(name="cox"):
    return (FOLDER / f"{name}.model.json").read_bytes()


@pytest.mark.parametrize("name", NAMES)
def test_a_changed_file_is_refused(name, path):
    good, rng = original(name), random.Random(name)
    content = json.loads(good)
    for _ in range(ROUNDS // 4):
        at, flipped = rng.randrange(len(good) - 2), bytearray(good)
        flipped[at] ^= 1 << rng.randrange(8)
        for text in (good[:at], flipped, json.dumps(mutated(content, rng)).encode()):
            path.write_bytes(text)
            try:
                sk.load(path, ENV)
            except sk.SurvkitError:
                continue
            assert parsed(bytes(text)) == parsed(good)  # as when a digit beyond the 17th changes


@pytest.mark.parametrize("name", NAMES)
def test_a_wrong_file_with_a_right_checksum_does_not_crash(name, path):
    content, rng, refused = json.loads(original(name)), random.Random(name), 0
    record = recorded(name)
    for _ in range(ROUNDS):
        path.write_text(signed(mutated(content, rng)))
        try:
            with silenced():
                model = sk.load(path, ENV)
                str(model)
                for call in record["calls"]:
                    outcome(model, record["newdata"], call["options"])
                str(sk.survfit(model, record["newdata"]))
        except sk.SurvkitError:
            refused += 1
    assert refused > ROUNDS / 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c["formula"]["transforms"].pop(), "lacks what"),
        (lambda c: c["formula"].update(text="Surv(time, status) ~ __import__('os')"), "damaged"),
        (lambda c: c["coefficients"]["names"].reverse(), "columns that the formula gives"),
        (lambda c: c["coefficients"]["estimates"].pop(), r"coefficients\.estimates"),
        (lambda c: c["model"]["baseline"]["strata"][0]["times"].reverse(), "ascending"),
        (lambda c: c["formula"]["variables"][1]["levels"].extend("uvwxyz"), "more levels"),
        (lambda c: c["formula"]["transforms"][-1].update(widths=[]), "do not match"),
        (lambda c: c["model"].update(shrinkage=0.9), r"unknown field model\.shrinkage"),
    ],
)
def test_the_fault_is_named(change, message, path):
    change(content := json.loads(original()))
    path.write_text(signed(content))
    with pytest.raises(sk.SurvkitError, match=message):
        sk.load(path)


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"[]",
        b"{}",
        b"[" * 100_000,
        b'{"format_version": NaN}',
        b'{"format_version": 1e999}',
        b'{"format_version": true}',
        b'{"format_version": 1, "format_version": 1}',
        b"\xff\x00\x01",
        pickle.dumps(print),
    ],
    ids=range(10),
)
def test_other_files_are_refused(text, path):
    path.write_bytes(text)
    with pytest.raises(sk.SurvkitError, match="damaged, or is not a model"):
        sk.load(path)


def test_a_newer_version_is_reported_first(path):
    path.write_text(json.dumps({"format_version": VERSION + 1, "anything": []}))
    with pytest.raises(sk.SurvkitError, match=rf"version {VERSION + 1}.*Upgrade"):
        sk.load(path)


def test_harmless_changes_load(path):
    content = json.loads(
        original(), parse_float=lambda s: int(x) if (x := float(s)) % 1 == 0 else x
    )
    text = json.dumps(content, indent="\t", sort_keys=True, ensure_ascii=False).replace(
        "\n", "\r\n"
    )
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_bytes(text.encode(encoding))
        assert_array_equal(sk.load(path).coef, content["coefficients"]["estimates"])


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    path.write_bytes(b"old")
    model = sk.load(FOLDER / "cox.model.json")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for fit, message in ((model, "no space left"), ("no fit", "fitted")):
        with pytest.raises(sk.SurvkitError, match=message):
            sk.save(fit, path)
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_paths_that_cannot_be_used(tmp_path):
    model = sk.load(FOLDER / "cox.model.json")
    for place in (tmp_path, tmp_path / "absent" / "model.json", None):
        for call in (sk.load, lambda each: sk.save(model, each)):
            with pytest.raises(sk.SurvkitError):
                call(place)


@pytest.mark.skipif(sys.platform == "win32", reason="It has no such permissions or links.")
def test_permissions_and_links_are_kept(path):
    model, plain, link = (
        sk.load(FOLDER / "cox.model.json"),
        Path(f"{path}.txt"),
        Path(f"{path}.link"),
    )
    plain.touch()
    sk.save(model, path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    sk.save(model, link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
