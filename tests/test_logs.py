"""Logs that the tools really wrote, against the scores that the tools report."""

import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from dscomb import read_logs
from dscomb.readers.logs import holds_logs, read_log_inputs

LOGS = Path(__file__).parent / "logs"


def scores(errors):
    return dict(zip(errors.classifiers, 1 - errors.to_numpy().mean(axis=0), strict=True))


def loaded(path):
    if path.suffix == ".eval":
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("header.json"))
    data = path.read_bytes()
    return json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)


@pytest.mark.parametrize(
    ("task", "metric", "filter"),
    [
        ("toy_sums", "acc", "none"),
        ("toy_sums", "acc_norm", "none"),
        ("toy_words", "exact_match", "plain"),
        ("toy_words", "exact_match", "upper"),
    ],
)
def test_lm_eval_scores(task, metric, filter):
    reported = {
        path.parent.name: loaded(path)["results"][task][f"{metric},{filter}"]
        for path in LOGS.glob("lm-eval/plain/*/results_*")
    }
    errors = read_logs(LOGS / "lm-eval/plain", tasks=[task], metric=metric, filter=filter)
    assert scores(errors) == pytest.approx(reported)
    assert all(word in errors.notes[0] for word in ("lm-evaluation-harness", task, metric))


def test_lm_eval_pools_tasks_cell_by_cell():
    cells = {}
    for path in LOGS.glob("lm-eval/plain/*/samples_*"):
        task = path.name.removeprefix("samples_").rpartition("_")[0]
        for row in map(json.loads, path.read_text().splitlines()):
            if row["filter"] != "plain":
                cells[f"{task}/{row['doc_id']}", path.parent.name] = not row[row["metrics"][0]]
    errors = read_logs(
        LOGS / "lm-eval/plain", metric="acc,exact_match", filter="upper", stratify="task"
    )
    assert cells == {
        (errors.objects[i], errors.classifiers[j]): cell
        for (i, j), cell in np.ndenumerate(errors.to_numpy())
    }
    assert list(errors.scheme.labels) == ["toy_sums"] * 6 + ["toy_words"] * 4
    assert (errors.name, errors.objects.name) == ("plain", "task/doc_id")


def test_lm_eval_tells_settings_apart_and_groups_by_a_field():
    errors = read_logs(LOGS / "lm-eval", tasks=["*sums"], metric="acc", groups="q")
    [totals] = LOGS.glob("lm-eval/shots/*/results_*")
    reported = loaded(totals)["results"]["toy_sums"]["acc,none"]
    assert scores(errors)["toy__seed1 (num_fewshot=1)"] == pytest.approx(reported)
    assert "toy__seed1 (num_fewshot=0)" in errors.classifiers
    assert list(errors.scheme.labels) == [f"{n}+1?" for n in range(1, 7)]


def test_swe_bench_scores():
    reports = {path.stem: loaded(path) for path in LOGS.glob("swe-bench/*")}
    errors = read_logs(LOGS / "swe-bench", groups="repository")
    assert scores(errors) == {
        name: report["resolved_instances"] / report["total_instances"]
        for name, report in reports.items()
    }
    assert all("toy__elsewhere-1" in report["submitted_ids"] for report in reports.values())
    assert list(errors.scheme.labels) == ["toy/left"] * 4 + ["toy/right-hand"] * 4
    assert "1 outcome ended in an error, which SWE-bench counts as unresolved." in errors.notes
    assert "toy__left-3" in errors.objects.difference(
        read_logs(LOGS / "swe-bench", missing="drop").objects
    )


@pytest.mark.parametrize("scorer", ["includes", "match"])
@pytest.mark.parametrize(
    ("folder", "rules"),
    [
        ("plain", {}),
        ("limited", {}),
        ("epochs", {"repeated": "keep"}),
        ("errored", {"missing": "drop"}),
    ],
)
def test_inspect_scores(folder, rules, scorer):
    reported = {}
    for log in map(loaded, (LOGS / "inspect" / folder).iterdir()):
        name = log["eval"]["model"] + " (temperature=0.5)" * bool(
            log["eval"]["model_generate_config"]
        )
        [score] = [score for score in log["results"]["scores"] if score["name"] == scorer]
        reported[name] = score["metrics"]["accuracy"]["value"]
    errors = read_logs(LOGS / "inspect" / folder, metric=scorer, **rules)
    assert scores(errors) == pytest.approx(reported)


def test_inspect_summaries_agree_with_the_whole_samples():
    path = min(LOGS.glob("inspect/epochs/*"))
    with zipfile.ZipFile(path) as archive:
        names = [f"samples/{i}_epoch_{epoch}.json" for i in (1, 2, 3, 4) for epoch in (1, 2, 3)]
        wrong = [json.loads(archive.read(n))["scores"]["match"]["value"] == "I" for n in names]
    errors = read_logs(path, metric="match", repeated="keep")
    assert errors.to_numpy().ravel().tolist() == wrong
    assert errors.scheme.sizes.tolist() == [3] * 4
    last = read_logs(path, metric="match", repeated="last", stratify="odd")
    assert last.to_numpy().ravel().tolist() == wrong[2::3]
    assert list(last.scheme.labels) == ["1", "0", "1", "0"]


@pytest.mark.parametrize("metric", [None, "score", "colour"])
@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("plain", {}),
        ("twins", {}),
        ("repeats", {"repeated": "keep"}),
        ("errored", {"missing": "wrong"}),
    ],
)
def test_promptfoo_scores(name, rules, metric):
    path, reported = LOGS / f"promptfoo/{name}.json", {}
    for prompt in loaded(path)["results"]["prompts"]:
        counts = [prompt["metrics"][f"test{kind}Count"] for kind in ("Pass", "Fail", "Error")]
        label = f"{prompt['provider']}: {prompt['label']}"
        reported[label + " #2" * (label in reported)] = counts[0] / sum(counts)
    assert scores(read_logs(path, metric=metric, **rules)) == pytest.approx(reported)


def test_promptfoo_knows_a_test_by_its_content():
    repeats = read_logs(LOGS / "promptfoo/repeats.json", repeated="mean", groups="kind")
    assert list(repeats.scheme.labels) == ["air", "wet", "wet"]
    joined = read_logs([LOGS / f"promptfoo/{n}.json" for n in ("plain", "errored")], missing="drop")
    assert joined.shape == (2, 4)
    assert set(joined.objects) < set(repeats.objects)


def helm_score(run, metric, perturbation=None):
    for stat in loaded(run / "stats.json.gz"):
        change = stat["name"].get("perturbation", {})
        if (stat["name"]["name"], change.get("name")) == (metric, perturbation) and (
            change.get("computed_on", "perturbed") == "perturbed"
        ):
            return stat["mean"]
    raise AssertionError(run)


@pytest.mark.parametrize("metric", ["exact_match", "quasi_exact_match"])
@pytest.mark.parametrize("subject", ["x", "y"])
def test_helm_scores(subject, metric):
    runs = sorted(LOGS.glob(f"helm/plain/*subject={subject}*"))
    errors = read_logs(LOGS / "helm/plain", metric=metric, tasks=[f"echo:subject={subject}"])
    assert list(errors.classifiers) == ["simple/model1", "simple/model2"]
    assert list(scores(errors).values()) == [helm_score(run, metric) for run in runs]


@pytest.mark.parametrize(
    ("filter", "perturbation"), [("test", None), ("test/lowercase", "lowercase")]
)
def test_helm_trials_and_perturbations(filter, perturbation):
    [run] = LOGS.glob("helm/trials/*")
    errors = read_logs(run, metric="exact_match", filter=filter, repeated="keep")
    assert errors.shape == (2 if perturbation else 8, 1)  # HELM skips what stays unchanged
    assert scores(errors) == {"simple/model1": helm_score(run, "exact_match", perturbation)}


def test_helm_predictions_for_display_give_the_same_cells():
    full = read_logs(LOGS / "helm/plain", metric="exact_match", groups="subject")
    shown = read_logs(list(LOGS.glob("helm/plain/*/display_*")), groups="scenario")
    assert np.array_equal(full.to_numpy(), shown.to_numpy())
    assert (list(full.scheme.names), list(shown.scheme.names)) == (["x", "y"], ["echo"])


def test_helm_settings_make_candidates_not_items():
    paths = [LOGS / "helm/plain", LOGS / "helm/warm"]
    errors = read_logs(paths, metric="exact_match", tasks=["*=x"])
    assert errors.shape == (4, 3)
    assert "simple/model1 (temperature=0.5)" in errors.classifiers


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("lm-eval/plain", {}, "'toy_sums' has more than one metric: 'acc', 'acc_norm'.*--metric"),
        ("lm-eval/plain", {"metric": "acc"}, "more than one filter: 'plain', 'upper'.*--filter"),
        ("lm-eval/plain", {"metric": "acc", "filter": "plain"}, "--metric acc,exact_match"),
        ("lm-eval/plain", {"tasks": ["toy"]}, "no task 'toy'. They have 'toy_sums', 'toy_words'"),
        ("lm-eval/shots", {"metric": "acc", "filter": "plain"}, "no filter 'plain'"),
        ("lm-eval/shots", {"metric": "acc", "groups": "x"}, "'gold', 'options', 'q', 'task'"),
        ("lm-eval", {"metric": "acc,exact_match", "filter": "plain"}, "'toy_words'.* missing for"),
        ("swe-bench", {"tasks": ["lite"]}, "name no tasks"),
        ("inspect/plain", {}, "'includes', 'match'.*--metric"),
        ("inspect/epochs", {"metric": "match"}, "3 values.*--repeated"),
        ("inspect/errored", {"metric": "match"}, "'doubles/2'.*--missing wrong.*an error"),
        ("promptfoo/repeats.json", {}, "2 values.*--repeated"),
        ("promptfoo/errored.json", {}, "--missing wrong.*2 outcomes ended in an error"),
        ("helm/plain", {}, "metric: 'exact_match', 'quasi_exact_match'. Choose"),
        ("helm/trials", {}, "'test', 'test/lowercase'.*--filter test"),
        ("", {}, "logs of HELM.* and Inspect AI"),
        ("README.md", {}, "holds no log of"),
        ("swe-bench", {"metric": 1}, "`metric` must be a text"),
        ("swe-bench", {"tasks": []}, "`tasks` must be"),
        ("swe-bench", {"items": 1.5}, "`items` must be"),
    ],
)
def test_refusals(path, options, message):
    with pytest.raises(ValueError, match=message):
        read_logs(LOGS / path, **options)


def test_every_log_is_recognised_with_all_the_folders_above_it():
    for path in LOGS.rglob("*"):
        is_other = path.name.startswith(("results_", "run_spec", "stats.", "README", "make"))
        assert holds_logs(path) != is_other, path


def test_inputs_of_one_model_each_are_joined():
    models = sorted(map(str, LOGS.glob("lm-eval/plain/*")), reverse=True)
    whole = str(LOGS / "lm-eval")
    inputs = read_log_inputs([*models, whole], metric="acc", tasks=["toy_sums"])
    assert {path: (e.name, e.shape) for path, e in inputs.items()} == {
        models[0]: ("plain", (6, 3)),
        whole: ("lm-eval", (6, 4)),
    }
    files = [str(LOGS / f"promptfoo/{name}.json") for name in ("plain", "twins")]
    assert [errors.name for errors in read_log_inputs(files).values()] == ["plain", "twins"]
