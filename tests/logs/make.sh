#!/usr/bin/env bash
# Lets one tool write its logs again: make.sh lm-eval|swe-bench|inspect|promptfoo|helm
# The tool must be on PATH. It runs in a scratch folder with an empty environment, offline.
set -euo pipefail
target=$(cd "$(dirname "$0")" && pwd)/$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
offline() {
    env -i PATH="$PATH" HOME="$scratch" HF_HUB_OFFLINE=1 HF_DATASETS_OFFLINE=1 \
        HF_HUB_DISABLE_TELEMETRY=1 PROMPTFOO_DISABLE_TELEMETRY=1 PROMPTFOO_DISABLE_UPDATE=1 \
        PROMPTFOO_DISABLE_SHARING=1 PROMPTFOO_DISABLE_REMOTE_GENERATION=1 "$@"
}

write_lm-eval() {
    mkdir tasks
    for n in 1 2 3 4 5 6; do
        echo "{\"q\": \"$n+1?\", \"options\": [\"$((n + 1))\", \"a lot\"], \"gold\": 0}" >>sums.jsonl
    done
    for word in lol LOL l LOL; do
        echo "{\"q\": \"Say $word.\", \"word\": \"$word\"}" >>words.jsonl
    done
    cat >tasks/sums.yaml <<'END'
task: toy_sums
dataset_path: json
dataset_kwargs: {data_files: {test: sums.jsonl}}
test_split: test
output_type: multiple_choice
doc_to_text: q
doc_to_choice: options
doc_to_target: gold
metric_list: [{metric: acc}, {metric: acc_norm}]
END
    cat >tasks/words.yaml <<'END'
task: toy_words
dataset_path: json
dataset_kwargs: {data_files: {test: words.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: q
doc_to_target: word
generation_kwargs: {until: ["."]}
metric_list: [{metric: exact_match}]
filter_list:
  - {name: plain, filter: [{function: take_first}]}
  - {name: upper, filter: [{function: uppercase}, {function: take_first}]}
END
    run() {
        offline lm_eval --model dummy --model_args "pretrained=toy/seed$1" --seed "$1" \
            --include_path tasks --log_samples "${@:2}"
    }
    for seed in 1 2 3; do run $seed --tasks toy_sums,toy_words --output_path out/plain; done
    run 1 --tasks toy_sums --num_fewshot 1 --output_path out/shots
    offline python - out/*/*/results_*.json <<'END'
import json, pathlib, sys
for path in map(pathlib.Path, sys.argv[1:]):
    results = json.loads(path.read_text())
    for key in "pretty_env_info", "git_hash", "upper_git_hash":
        del results[key]
    path.write_text(json.dumps(results, indent=2))
END
}

write_swe-bench() {
    offline python - <<'END'
import json
from swebench.harness.constants import RUN_EVALUATION_LOG_DIR
from swebench.harness.reporting import make_run_report

ids = [f"toy__{repository}-{n}" for repository in ("left", "right-hand") for n in (1, 2, 3, 4)]
# Resolved, unresolved, an empty patch, an error, not submitted.
for model, run, fates in [
    ("toy/small-1.5", "first", "RUU0RUUU"),
    ("toy/large", "first", "RRUURRUU"),
    ("toy/large", "second", "RREUR-RU"),
]:
    predictions = {}
    for item, fate in [*zip(ids, fates), ("toy__elsewhere-1", "U")]:
        patch = "" if fate == "0" else "a patch"
        if fate != "-":
            predictions[item] = dict(instance_id=item, model_name_or_path=model, model_patch=patch)
        if fate in "RU":
            folder = RUN_EVALUATION_LOG_DIR / run / model.replace("/", "__") / item
            folder.mkdir(parents=True)
            (folder / "report.json").write_text(json.dumps({item: {"resolved": fate == "R"}}))
    make_run_report(predictions, [{"instance_id": item} for item in ids], run, report_dir="out")
END
}

write_inspect() {
    cat >toy.py <<'END'
import random
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import includes, match
from inspect_ai.solver import solver

@solver
def guess(fails):
    async def solve(state, generate):
        if state.sample_id == fails:
            raise RuntimeError("This sample fails on purpose.")
        luck = random.Random(f"{state.model}{state.sample_id}{state.epoch}")
        answer = luck.choice(["{}", "{} or so", "none"]).format(state.target.text)
        state.output = ModelOutput.from_content(str(state.model), answer)
        return state
    return solve

@task
def doubles(fails=0):
    samples = [Sample(f"2*{n}?", target=str(2 * n), metadata={"odd": n % 2}) for n in range(1, 5)]
    return Task(samples, solver=guess(fails), scorer=[includes(), match(location="exact")])
END
    run() { offline inspect eval toy.py --display none --no-fail-on-error "$@"; }
    run --log-dir out/plain --model mockllm/small --log-format json
    run --log-dir out/plain --model mockllm/large
    run --log-dir out/plain --model mockllm/large --temperature 0.5
    run --log-dir out/epochs --model mockllm/small,mockllm/large --epochs 3
    run --log-dir out/errored --model mockllm/other -T fails=2 --log-format json
    sed -Ei 's/("traceback(_ansi)?": )".*"/\1""/' out/errored/*.json
    run --log-dir out/limited --model mockllm/small --limit 2
}

write_promptfoo() {
    cat >toy.yaml <<'END'
providers: [echo]
prompts: ["{{word}} red", "{{word}} blue"]
tests:
  - {vars: {word: sky, kind: air}, assert: [{type: contains, value: blue, metric: colour}]}
  - {vars: {word: sea, kind: wet}, assert: [{type: contains, value: blue, metric: colour}]}
  - {vars: {word: jam, kind: wet}, assert: [{type: contains, value: red, metric: colour}]}
END
    cat >failing.js <<'END'
module.exports = class {
  id = () => "failing";
  callApi = async (prompt) => (prompt.includes("sea") ? { error: "On purpose." } : { output: prompt });
};
END
    mkdir out
    run() { offline promptfoo eval -c toy.yaml --no-cache --no-share --no-write "$@" || [ $? = 100 ]; }
    run -o out/plain.json
    run -o out/repeats.json --repeat 2
    run -o out/errored.json --providers file://failing.js
    run -o out/twins.json --providers echo echo
}

write_helm() {
    mkdir prod_env
    cat >prod_env/model_deployments.yaml <<'END'
model_deployments:
  - name: simple/model2
    model_name: simple/model2
    tokenizer_name: simple/tokenizer1
    max_sequence_length: 2048
    client_spec: {class_name: helm.clients.simple_client.SimpleClient}
END
    cat >toy.py <<'END'
from helm.benchmark.adaptation.adapter_spec import ADAPT_GENERATION, AdapterSpec
from helm.benchmark.metrics.common_metric_specs import get_basic_generation_metric_specs
from helm.benchmark.run_spec import RunSpec, run_spec_function
from helm.benchmark.scenarios.scenario import *

class Echo(Scenario):
    name, description, tags = "echo", "The simple model repeats the last word.", []

    def __init__(self, subject):
        super().__init__()
        self.last = subject

    def get_instances(self, output_path):
        cases = [("x y", "y"), ("x Y", "y"), ("x z", "x"), (f"y {self.last}", "x")]
        return [
            Instance(Input(text), [Reference(Output(answer), [CORRECT_TAG])], split=split)
            for split in (TEST_SPLIT, TRAIN_SPLIT)
            for text, answer in cases
        ]

@run_spec_function("echo")
def echo(subject):
    adapter = AdapterSpec(
        method=ADAPT_GENERATION, input_prefix="", output_prefix="", max_train_instances=1, num_outputs=1
    )
    metrics = get_basic_generation_metric_specs(["exact_match", "quasi_exact_match"])
    scenario = ScenarioSpec("toy.Echo", {"subject": subject})
    return RunSpec(f"echo:subject={subject}", scenario, adapter, metrics, groups=["echo"])
END
    cat >schema.yaml <<'END'
metrics: [{name: exact_match}]
metric_groups: [{name: accuracy, metrics: [{name: exact_match, split: test}]}]
run_groups: [{name: echo, metric_groups: [accuracy], environment: {main_split: test}}]
END
    run() { offline PYTHONPATH=. helm-run --plugins toy -m 4 -n 1 -o output "$@"; }
    run --suite plain -r echo:subject={x,y},model=simple/model{1,2}
    run --suite trials -r echo:subject=x,model=simple/model1,data_augmentation=lower -t 2
    run --suite warm -r echo:subject=x,model=simple/model1,temperature=0.5
    offline PYTHONPATH=. helm-summarize --suite plain -o output --schema-path schema.yaml
    (cd output/runs && find . \( -name run_spec.json -o -name '*stats.json' -o -name 'display_p*' \) \
        -path '*echo:*' -print0 | while IFS= read -r -d '' file; do
            # Windows allows no colon in a name.
            mkdir -p "../../out/$(dirname "${file//:/_}")" && gzip -n <"$file" >"../../out/${file//:/_}.gz"
        done)
}

"write_$1"
rm -rf "$target"
mv out "$target"
