import hashlib
import inspect
import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from store.make_format_file import content, fitted_models, outputs

import gramian
from gramian.kernels import RBF
from gramian.runtime.errors import InputError
from gramian.store import archive, load_model, records
from gramian.store.classes import CLASSES
from gramian.store.classes.stored import Record

X = np.random.default_rng(0).normal(size=(20, 2))
Y = X[:, 0] > 0


@pytest.fixture(scope="module")
def models():
    return fitted_models()


@pytest.fixture
def path(tmp_path):
    gramian.save(gramian.SVC().fit(X, Y), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, member, change, *, sign=False):
    """Change one member; with `sign`, also its checksum, as a faulty writer would."""
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    members[member] = change(members.get(member))
    if sign:
        manifest = json.loads(members["manifest.json"])
        manifest["sha256"][member] = hashlib.sha256(members[member]).hexdigest()
        members["manifest.json"] = json.dumps(manifest)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in members.items():
            new.writestr(name, data)


def test_a_loaded_model_is_whole_and_predicts_exactly(models, tmp_path):
    for name, (model, rows) in models.items():
        gramian.save(model, tmp_path / "first")
        loaded = gramian.load(tmp_path / "first")
        np.testing.assert_equal(outputs(loaded, rows), outputs(model, rows), err_msg=name)
        gramian.save(loaded, tmp_path / "second")
        assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes(), name
        last, loaded_last = (m[-1] if hasattr(m, "steps") else m for m in (model, loaded))
        public = {field for field in vars(last) if not field.startswith("_")}
        assert public <= set(vars(loaded_last)), name


@pytest.mark.parametrize("name", [n for n in CLASSES if CLASSES[n].module.startswith("gramian")])
def test_the_format_lists_every_parameter(name):
    stored = CLASSES[name]
    assert set(inspect.signature(stored.resolve(name)).parameters) == set(stored.parameters)


def test_the_file_of_this_format_version_would_hold_every_class(models, tmp_path):
    archive.write_archive(content(models), tmp_path / "all")
    text = zipfile.ZipFile(tmp_path / "all").read("model.json").decode()
    assert set(re.findall(r'"class": ?"(\w+)"', text)) == set(CLASSES)


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("format-?.gramian")), ids=lambda file: file.name
)
def test_files_of_every_format_version_still_open(file):
    for name, (model, rows, then) in gramian.load(file)["models"].items():
        for method, now in outputs(model, rows).items():
            if now.dtype.kind == "f":
                # Another processor rounds the kernel values differently.
                np.testing.assert_allclose(now, then[method], atol=1e-4, err_msg=name)
            else:
                np.testing.assert_array_equal(now, then[method], err_msg=name)


def test_a_parameter_that_the_file_lacks_takes_its_default(tmp_path):
    gramian.save(gramian.SVC(C=3, cache_size=7).fit(X, Y), tmp_path / "model")

    def without_cache_size(text):
        record = json.loads(text)
        del record["parameters"]["cache_size"]
        return json.dumps(record).encode()

    rewrite(tmp_path / "model", "model.json", without_cache_size, sign=True)
    assert gramian.load(tmp_path / "model").get_params() == gramian.SVC(C=3).get_params()


def test_an_old_file_passes_through_every_later_migration_in_order(monkeypatch):
    def scale_gamma(factor, shift):
        return lambda old: Record("RBF", {"gamma": factor * old.parameters["gamma"] + shift})

    steps = {1: {"RBF": scale_gamma(0, 0)}, 2: {"Old": scale_gamma(2, 0)}}
    steps[3] = {"RBF": scale_gamma(1, 1)}
    monkeypatch.setattr(records, "VERSION", 4)
    monkeypatch.setattr(records, "migrations_from", steps.get)
    old = np.ma.MaskedArray([Record("Old", {"gamma": 3}), None], [False, True])
    restored = records.restore({"kernels": (old,)}, version=2)["kernels"][0]
    assert restored.tolist() == [RBF(7), None]


def test_column_names_and_the_search_score_survive(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b"])
    search = gramian.SVMSearchCV(gramian.SVC(), {"C": [1, 2]}, scoring="roc_auc").fit(frame, Y)
    gramian.save(search, tmp_path / "model")
    loaded = gramian.load(tmp_path / "model")
    assert loaded.score(frame, Y) == search.score(frame, Y)
    assert pd.DataFrame(loaded.cv_results_).equals(pd.DataFrame(search.cv_results_))
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(frame[["b", "a"]])


def dot(A, B):
    return A @ B.T


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gramian.SVC(kernel=dot).fit(X, Y), "SVC.kernel .* holds no code"),
        (lambda: gramian.SVC(kernel=RBF() + dot).fit(X, Y), "gramian.kernels"),
        (lambda: make_pipeline(PCA(), gramian.SVC()).fit(X, Y), "PCA is not among"),
        (lambda: type("SVC", (gramian.SVC,), {})().fit(X, Y), "SVC is not among"),
        (lambda: gramian.SVC(), "not fitted"),
        (lambda: "model.gramian", "a fitted model, then a path"),
    ],
)
def test_a_refused_model_leaves_the_old_file(path, make, message):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        gramian.save(make(), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "sign", "message"),
    [
        ("model.json", lambda b: b.replace(b"1.0", b"2.0"), False, "altered.*checksum"),
        ("extra.txt", lambda _: b"", False, "altered.*manifest"),
        ("manifest.json", lambda b: b.replace(b'"version": ', b'"version": 9'), False, "newer"),
        ("manifest.json", lambda _: b"{}", False, "not a Gramian model"),
        ("model.json", lambda b: b.replace(b'"SVC"', b'"PCA"'), True, "'PCA' is not among"),
        ("model.json", lambda b: b.replace(b'"probA_"', b'"other"'), True, "wrong fields"),
        ("arrays/0.npy", lambda _: npy(np.zeros(1, np.int32)), True, "do not fit together"),
        ("arrays/0.npy", lambda _: npy(np.array([None])), True, "allow_pickle"),
    ],
)
def test_a_changed_file_is_refused(path, member, change, sign, message):
    rewrite(path, member, change, sign=sign)
    with pytest.raises(InputError, match=message):
        gramian.load(path)


def test_an_oversized_file_is_refused(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        gramian.load(path)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_cut_or_damaged_file_is_refused_or_unharmed(path, place, flip):
    content = bytearray(path.read_bytes())
    at = int(place * len(content))
    content[at] ^= flip
    damaged = path.with_name("damaged")
    damaged.write_bytes(content[:at])
    with pytest.raises(InputError):
        gramian.load(damaged)
    damaged.write_bytes(content)
    try:
        loaded = gramian.load(damaged)
    except InputError:
        return
    np.testing.assert_equal(outputs(loaded, X), outputs(gramian.load(path), X))


def test_the_commands_refuse_a_bare_estimator(path):
    with pytest.raises(InputError, match="bare SVC"):
        load_model(path)
