"""Logs as they are found: edited, rerun, packed, among other files, or damaged."""

import bz2
import gzip
import json
import lzma
import os
import random
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_logs import LOGS, loaded, scores, zipfile

from dscomb import ErrorMatrix, read_logs
from dscomb.readers.logs import holds_logs, read_log_inputs

OPTIONS = {
    "lm-eval/plain": {"metric": "acc,exact_match", "filter": "upper"},
    "swe-bench": {},
    "inspect/plain": {"metric": "match"},
    "promptfoo": {"missing": "wrong", "repeated": "first"},
    "helm/plain": {"metric": "exact_match"},
}
TIME = "2030-01-01T00-00-0{}.5"


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value))
    return path


def unpacked_copy(folder, target):
    shutil.copytree(LOGS / folder, target)
    for path in list(target.rglob("*.gz")):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    return sorted(path for path in target.rglob("*") if path.is_file())


def cells(errors):
    return list(errors.objects), list(errors.classifiers), errors.to_numpy().tolist()


def samples(folder, values, *, task="t", second=0, totals=None, **changes):
    """An lm-evaluation-harness run with a metric `acc`. `values` may be by id."""
    pairs = values.items() if isinstance(values, dict) else enumerate(values)
    rows = (
        {"doc_id": i, "doc": {}, "filtered_resps": [], "filter": "none", "metrics": ["acc"]}
        | {"doc_hash": f"h{i}", "acc": value}
        | changes
        for i, value in pairs
    )
    if totals is not None:
        write(folder / f"results_{TIME.format(second)}.json", totals)
    lines = "".join(json.dumps({k: v for k, v in r.items() if v is not ...}) + "\n" for r in rows)
    return write(folder / f"samples_{task}_{TIME.format(second)}.jsonl", lines)


@pytest.mark.parametrize("folder", OPTIONS)
@pytest.mark.parametrize(
    ("encoding", "suffix", "pack"),
    [
        ("utf-8-sig", "", bytes),
        ("utf-16", ".gz", gzip.compress),
        ("utf-16-be", ".bz2", bz2.compress),
        ("utf-8", ".xz", lambda data: lzma.compress(data, preset=0)),
    ],
)
def test_encodings_compression_and_stray_files(tmp_path, folder, encoding, suffix, pack):
    for path in unpacked_copy(folder, tmp_path / "logs"):
        data = path.read_bytes()
        if path.suffix != ".eval":
            data = (data.decode() + "\n").replace("\n", "\r\n").encode(encoding)
        path.unlink()
        path.with_name(path.name + suffix).write_bytes(pack(data))
        write(path.with_name(f"._{path.name}"), "\0\5")
        write(path.with_name("notes.json"), {"results": [1], "eval": 2})
        write(path.with_name("table.jsonl"), {"doc_id": 1, "model": "a", "acc": 1})
    (tmp_path / "logs/latest").symlink_to(".")
    errors, clean = (read_logs(p, **OPTIONS[folder]) for p in (tmp_path, LOGS / folder))
    assert (cells(errors), errors.notes) == (cells(clean), clean.notes)


def test_what_holds_no_logs(tmp_path):
    ErrorMatrix.from_errors([[0, 1]]).to_zarr(tmp_path / "store")
    write(tmp_path / "tables/a.csv", "id,resolved\n1,1\n")
    write(tmp_path / "samples_a.jsonl", {"doc_id": 1, "model": "a", "acc": 1, "filter": "none"})
    write(tmp_path / "results/results.json", {"accuracy": 0.5})
    write(tmp_path / "broken.json.gz", "no gzip")
    os.mkfifo(tmp_path / "pipe.json")
    for path in tmp_path, *tmp_path.iterdir(), tmp_path / "absent", "https://localhost/a.eval":
        assert not holds_logs(path), path
    with pytest.raises(FileNotFoundError, match="absent"):
        read_logs(tmp_path / "absent")


def test_recognising_loads_no_parser():
    code = "import sys, dscomb.readers.logs as l; print(l.holds_logs(sys.argv[1]), *sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code, LOGS], text=True).split()
    assert words[0] == "True"
    assert not {"msgspec", "dscomb.readers.logs.inspect_ai"} & set(words)


def test_notes_name_what_may_be_a_lost_candidate(tmp_path):
    samples(tmp_path / "a", [1, 0])
    samples(tmp_path / "b", [1, 1], totals={}).unlink()
    write(tmp_path / "cut.json", '{"tot')
    notes = " ".join(read_logs(tmp_path).notes)
    assert re.search("damaged JSON, first 'cut.json'.*no outcomes by item, first 'b'", notes)


@settings(max_examples=30)
@given(data=st.data())
def test_the_join_is_by_id_whatever_the_order(tmp_path_factory, data):
    folder, expected = tmp_path_factory.mktemp("logs"), {}
    runs = st.dictionaries(st.integers(0, 12), st.sampled_from([0, 1.0, True, False]), min_size=1)
    for model in "ba":
        for task in "t_1", "t":
            values = data.draw(runs)
            samples(folder / model, values, task=task)
            expected |= {(task, i, model): value for i, value in values.items()}
    items = sorted({key[:2] for key in expected})
    assert cells(read_logs(folder, missing="wrong")) == (
        [f"{task}/{i}" for task, i in items],
        ["a", "b"],
        [[not expected.get((*item, model)) for model in "ab"] for item in items],
    )


def test_reruns_are_refused_or_ordered_by_time(tmp_path):
    newer = samples(
        tmp_path / "x/a", [1, 1], second=2, totals={"config": {"model_args": "device=1"}}
    )
    older = samples(tmp_path / "y/a", [0, 1], second=1, totals={})
    with pytest.raises(ValueError, match=re.escape(f"{older} and {newer}") + ".*--repeated last"):
        read_logs(tmp_path)
    assert scores(read_logs(tmp_path, repeated="last")) == {"a": 1}
    assert scores(read_logs(tmp_path, repeated="first")) == {"a": 0.5}
    assert scores(read_logs([newer, newer.parent])) == {"a": 1}


def test_names_show_the_settings_that_differ_and_no_secret(tmp_path):
    for i, text in enumerate(["add_bos_token=True", "add_bos_token=False"]):
        arguments = {"token": f"s{i}", "base_url": f"http://u:s{i}@localhost", "bos_token": bool(i)}
        samples(tmp_path / "a", [i], second=i, totals={"config": {"model_args": arguments}})
        samples(tmp_path / "b", [i], second=i, totals={"config": {"model_args": f"dtype=x,{text}"}})
    assert scores(read_logs(tmp_path)) == {
        "a (bos_token=false)": 0,
        "a (bos_token=true)": 1,
        "b (add_bos_token=True)": 0,
        "b (add_bos_token=False)": 1,
    }


def test_settings_may_differ_between_tasks_and_between_shards(tmp_path):
    for i, (task, values) in enumerate([("t", {0: 1}), ("t", {1: 0}), ("u", {0: 1})]):
        totals = {"config": {"model_args": {"part": i}}}
        samples(tmp_path / f"{i}/a", values, task=task, totals=totals)
    assert cells(read_logs(tmp_path)) == (["t/0", "t/1", "u/0"], ["a"], [[False], [True], [False]])


def test_models_in_one_folder_and_renamed_files(tmp_path):
    for i, name in enumerate("ab"):
        path = samples(tmp_path / "one", [i], second=i, totals={"model_name_sanitized": name})
        write(tmp_path / f"renamed/{name}.jsonl", path.read_text())
    assert scores(read_logs(tmp_path / "one")) == {"a": 0, "b": 1}
    assert scores(read_logs(tmp_path / "renamed")) == {"a": 0, "b": 1}
    write(tmp_path / "renamed/more/a.JSONL", path.read_text())
    assert scores(read_logs(tmp_path / "renamed"))["a (folder=more)"] == 1


def test_an_id_must_stand_for_one_document(tmp_path):
    one, other = samples(tmp_path / "a", [1]), samples(tmp_path / "b", [1], doc_hash="else")
    with pytest.raises(ValueError, match=re.escape(f"'t/0' stands for one item in {one} and")):
        read_logs(tmp_path)
    samples(other.parent, [0], doc_hash=..., metrics=..., filter=...)  # as old versions wrote
    assert scores(read_logs(tmp_path)) == {"a": 1, "b": 0}


def test_items_that_tasks_share_are_noted(tmp_path):
    samples(tmp_path / "a", [1, 0, 1])
    samples(tmp_path / "a", [1, 1], task="t_cot")
    assert read_logs(tmp_path).notes[-1].startswith("Several tasks share 2 items")


def test_lists_fractions_and_nan(tmp_path):
    both = {"metrics": ["acc", "parts"], "parts": [True, False], "target": "\ud83d"}
    samples(tmp_path / "a", [1, 0.6, float("nan")], **both)
    with pytest.raises(ValueError, match=r"'parts' is not one number.*\[True, False\].*'acc'"):
        read_logs(tmp_path, metric="parts")
    with pytest.raises(ValueError, match=r"'t/1'.* is 0\.6.*--threshold"):
        read_logs(tmp_path, metric="acc")
    errors = read_logs(tmp_path, metric="acc", threshold=0.5, missing="drop")
    assert cells(errors) == (["t/0", "t/1"], ["a"], [[False], [False]])


def test_a_metric_where_lower_is_better(tmp_path):
    samples(tmp_path / "a", [0, 0, 0, 1], totals={"higher_is_better": {"t": {"acc": False}}})
    errors = read_logs(tmp_path)
    assert scores(errors) == {"a": 0.75}
    assert "lower is better" in errors.notes[0]
    samples(tmp_path / "a", [1], task="u")
    with pytest.raises(ValueError, match="Lower is better for 'acc' of 't', but higher"):
        read_logs(tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"doc_id": 2, "acc', "damaged at line 3, column 15"),
        (b'{"acc": 1}', "line 3.*`doc_id`"),
        (b'{"doc_id": "\xff"}', "line 3 is not UTF-8"),
        (b'{"doc": ' + b"[" * 10**5, "line 3"),
    ],
    ids=range(4),
)
def test_a_damaged_line_is_named(tmp_path, line, message):
    path = samples(tmp_path / "a", [1, 0])
    path.write_bytes(path.read_bytes() + line)
    with pytest.raises(ValueError, match=f"{path.name}: .*{message}"):
        read_logs(tmp_path)


@pytest.fixture
def experiments(tmp_path):
    top = tmp_path / "evaluation/verified"
    write(top / "a/results/results.json", {"no_generation": ["r__s-3"], "resolved": ["r__s-1"]})
    write(top / "b/results/results.json", {"generated": ["r__s-1"], "resolved": ["q__s-2"]})
    write(top / "c/results/results.json", {"no_logs": [], "resolved": []})
    write(top / "a/logs/r__s-1/report.json", {"r__s-1": {"resolved": True}})
    return top


IDS = ["q__s-2", "r__s-1", "r__s-3", "r__s-10"]


def test_items_that_nobody_solved(experiments, tmp_path):
    listing = tmp_path / "ids.csv"
    listing.write_bytes("\r\n".join(["instance_id", *IDS, ""]).encode("utf-16"))
    for items in 4, np.int64(4), IDS, listing:
        assert scores(read_logs(experiments, items=items)) == {"a": 0.25, "b": 0.25, "c": 0}
    errors = read_logs(experiments, items=IDS[::-1], groups="repository")
    assert (list(errors.objects), errors.scheme.sizes.tolist()) == (IDS, [1, 3])
    for options, message in [
        ({}, "nobody solved.*--items 500"),
        ({"items": 2}, "name 3 items, but `items` is 2"),
        ({"items": 4, "groups": "repository"}, "their ids"),
        ({"items": IDS[1:]}, "names 'q__s-2', which `items` does not list"),
        ({"items": ["x"]}, "lists no id of the logs"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_logs(experiments, **options)


def test_details_list_all_items_and_splits_are_not_pooled(experiments):
    details = {item: {"resolved": item != IDS[-1], "cost": 1} for item in IDS}
    write(experiments / "c/per_instance_details.json", details)
    write(experiments.parent / "multimodal/a/results/results.json", {"resolved": 7})
    errors = read_logs(experiments.parent, tasks=["verified"])
    assert scores(errors) == {"a": 0.25, "b": 0.25, "c": 0.75}
    write(experiments.parent / "multimodal/a/results/results.json", {"resolved": []})
    with pytest.raises(ValueError, match=r"'multimodal', 'verified'.*--tasks"):
        read_logs(experiments.parent)


def test_reports_of_one_name_in_two_folders_are_two_candidates(tmp_path):
    for folder, name in ("x", "toy__large.first"), ("y", "toy__small-1.5.first"):
        write(tmp_path / folder / "m.1.json", (LOGS / f"swe-bench/{name}.json").read_text())
    assert scores(read_logs(tmp_path)) == {"m.1 (folder=x)": 0.5, "m.1 (folder=y)": 0.25}


def inspect_log(values, model="m", **changes):
    log = loaded(next(LOGS.glob("inspect/plain/*.json"))) | changes
    log["eval"] |= {"model": model, "task_id": model}
    log["samples"] = log["samples"][: len(values)]
    for sample, value in zip(log["samples"], values, strict=True):
        sample["scores"] = {"s": {"value": value}}
    return log


def test_the_values_of_inspect(tmp_path):
    write(tmp_path / "a.json", inspect_log(["C", "N", "P", "Yes"], "a"))
    write(tmp_path / "b.json", inspect_log([True, "0", float("nan"), "false"], "b"))
    errors = read_logs(tmp_path, threshold=0.5, missing="wrong")
    assert scores(errors) == {"a": 0.75, "b": 0.25}
    path = write(tmp_path / "c.json", inspect_log([{"x": "C", "y": "maybe"}] * 4))
    assert scores(read_logs(path, metric="s/x")) == {"m": 1}
    with pytest.raises(ValueError, match="'maybe'"):
        read_logs(path, metric="s/y")


def test_a_retry_replaces_the_run_that_failed(tmp_path):
    failed = write(tmp_path / "z.json", inspect_log(["C", "C"], status="error"))
    with pytest.raises(ValueError, match=r"'doubles/3'.*2 outcomes had no score"):
        read_logs(tmp_path)
    retry = write(tmp_path / "a.json", inspect_log(["C", "C", "I", "I"]))
    [errors] = read_log_inputs([str(retry), str(failed)]).values()
    assert scores(errors) == {"m": 0.5}


def test_inspect_ids_may_be_reworded_but_not_shuffled(tmp_path):
    write(tmp_path / "a.json", inspect_log("CCCC", "a"))
    log = inspect_log("CCCC", "b")
    log["samples"][0]["input"] = [{"role": "user", "content": [{"text": "Twice one?"}]}]
    write(tmp_path / "b.json", log)
    assert "The runs word 1 item differently." in read_logs(tmp_path).notes
    log["samples"][0]["target"] = "8"
    write(tmp_path / "b.json", log)
    with pytest.raises(ValueError, match="'doubles/1' stands for one item"):
        read_logs(tmp_path)


def test_an_unfinished_archive_is_read_from_its_journal(tmp_path):
    whole, cut = min(LOGS.glob("inspect/plain/*.eval")), tmp_path / "cut.eval"
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(cut, "w") as target:
        for name in source.namelist():
            if name.startswith("_journal"):
                target.writestr(name, source.read(name), zipfile.ZIP_DEFLATED)
    assert cells(read_logs(cut, metric="match")) == cells(read_logs(whole, metric="match"))
    cut.write_bytes(whole.read_bytes()[:-30])
    with pytest.raises(ValueError, match=r"cut\.eval: The archive is damaged"):
        read_logs(cut)


def test_promptfoo_tests_may_be_reordered_and_providers_configured(tmp_path):
    output = loaded(LOGS / "promptfoo/plain.json")
    for turn in 0, 1:
        output["config"]["providers"] = [{"id": "echo", "config": {"temperature": turn}}]
        for result in output["results"]["results"]:
            result["testIdx"] = 2 - result["testIdx"]
        write(tmp_path / f"{turn}.json", output)
    errors = read_logs(tmp_path)
    assert errors.classifiers[1] == "echo: {{word}} blue (temperature=1)"
    assert np.array_equal(errors.to_numpy()[:, ::2], errors.to_numpy()[:, 1::2])


def test_a_helm_folder_without_its_spec_is_known_by_its_name(tmp_path):
    stats = loaded(min(LOGS.glob("helm/plain/*/per_instance_stats*")))
    for model in "ab":
        write(tmp_path / f"echo:subject=x,model={model}/per_instance_stats.json", stats)
    errors = read_logs(tmp_path, metric="exact_match")
    assert (errors.objects[0], list(errors.classifiers)) == ("echo:subject=x/id0", ["a", "b"])


ODD = [None, True, -1, 0.5, 10**400, float("inf"), "", "x\ud800", [], [[]], {}, {"a": None}]


def mutated(value, rng):
    """With one part removed or replaced."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice(ODD)
    key, value = (
        rng.choice([*value] if isinstance(value, dict) else range(len(value))),
        value.copy(),
    )
    if rng.random() < 0.15:
        del value[key]
    else:
        value[key] = mutated(value[key], rng)
    return value


def damaged(path, rng):
    data = path.read_bytes()
    if path.suffix == ".eval" or rng.random() < 0.25:
        at = rng.randrange(len(data))
        at = max(at, len(data) - rng.randrange(1, 2000)) if path.suffix == ".eval" else at
        return data[:at] + rng.choice([b"", rng.randbytes(1) + data[at + 1 :]])
    records = data.splitlines() if path.suffix == ".jsonl" else [data]
    at = rng.randrange(len(records))
    records[at] = json.dumps(mutated(json.loads(records[at]), rng)).encode()
    return b"\n".join(records)


@pytest.mark.parametrize("n_rounds", [60])
@pytest.mark.parametrize("folder", OPTIONS)
def test_damage_is_harmless_or_refused_in_words(tmp_path, folder, n_rounds):
    rng, paths = random.Random(0), unpacked_copy(folder, tmp_path / "logs")
    n_refused = 0
    for _ in range(n_rounds):
        path = rng.choice([path for path in paths if path.name != "stats.json"])
        whole = path.read_bytes()
        path.write_bytes(damaged(path, rng))
        try:
            read_logs(tmp_path, **OPTIONS[folder], groups=rng.choice([None, None, None, "task"]))
        except ValueError as error:
            assert type(error) is ValueError  # noqa: PT017
            assert re.search(f"{re.escape(str(path))}|--[a-z]+|grouped by|no label", str(error))  # noqa: PT017
            n_refused += 1
        path.write_bytes(whole)
    assert 0 < n_refused < n_rounds
