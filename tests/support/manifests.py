"""Valid and invalid manifests, on which local validation and the API server must agree."""

import json
from typing import NamedTuple

from benchtask.spec import limits

SECRET = "sk-9f8e7d6c5b4a3f2e1d0c"
POINT = "{inputTokens: 8, outputTokens: 4}"
INPUTS_ONLY = "{fixedLength: [{inputTokens: 8, batchSize: 2}]}"
STAGE = "{concurrency: 1, requests: 2}"
INFERENCE_PERF = "{inferencePerf: {inline: 'load: {}'}}"
SEARCH = "{concurrency: {max: 8}}"
NON_STREAMING_TARGET = "{name: a, url: 'http://sim:8000', stream: false}"


def make_task(metadata="{name: t}", **fields):
    """Return YAML with target on line 5, workload on 6 and stages on 7. None omits a field."""
    fields = {
        "target": "{url: 'http://sim:8000'}",
        "workload": f"{{fixedLength: [{POINT}]}}",
        "stages": f"[{STAGE}]",
    } | fields
    spec = "".join(f"  {key}: {value}\n" for key, value in fields.items() if value is not None)
    header = "apiVersion: benchtask.dev/v1alpha1\nkind: BenchmarkTask\n"
    return f"{header}metadata: {metadata}\nspec:\n{spec}"


def make_task_with_target(fields):
    return make_task(target=f"{{url: 'http://sim:8000', {fields}}}")


def make_task_with_api(api, workload, **fields):
    return make_task(target=f"{{url: 'http://sim:8000', api: {api}}}", workload=workload, **fields)


def make_task_with_images(fields, api="chat"):
    point = f"{{inputTokens: 8, outputTokens: 4, images: {{{fields}}}}}"
    return make_task_with_api(api, f"{{fixedLength: [{point}]}}")


def make_mix(class_fields):
    return f"{{mix: [{{name: a, {class_fields}}}]}}"


def make_task_with_stage(fields):
    return make_task(stages=f"[{{{fields}}}]")


def make_task_with_workload(kind, fields):
    body = f"[{{{fields}}}]" if kind == "fixedLength" else f"{{{fields}}}"
    return make_task(workload=f"{{{kind}: {body}}}")


def make_task_with_distribution(fields):
    return make_task_with_workload(
        "fixedLength", f"outputTokens: 4, inputDistribution: {{{fields}}}"
    )


LARGEST_MIX = ["weight: 1"] * limits.MAX_CLASSES
MAX_MIX_STAGES = limits.MAX_MIX_SIZE // (limits.MAX_CLASSES + limits.MIX_STEP_SIZE)


def make_mix_task(*class_fields, point_count=1, **spec):
    points = ", ".join(["{inputTokens: 8, outputTokens: 8}"] * point_count)
    classes = ", ".join(
        f"{{name: c{index}, {fields}, workload: {{fixedLength: [{points}]}}}}"
        for index, fields in enumerate(class_fields)
    )
    return make_task(workload=f"{{mix: [{classes}]}}", **spec)


def format_mix_stages(stage_count):
    return f"[{', '.join(['{rate: 1, durationSeconds: 1}'] * stage_count)}]"


def make_sized_task(target_count=1, point_count=1, stage_count=1, **fields):
    named_targets = ", ".join(
        f"{{name: t{index}, url: 'http://sim'}}" for index in range(target_count)
    )
    return make_task(
        target=None,
        targets=f"[{named_targets}]",
        workload=f"{{fixedLength: [{', '.join([POINT] * point_count)}]}}",
        stages=f"[{', '.join([STAGE] * stage_count)}]" if stage_count else None,
        **fields,
    )


def make_inline_dataset_task(character_count):
    return make_task_with_workload("dataset", f"source: {{inline: {'é' * character_count}}}")


DISTRIBUTION = "{type: normal, min: 1, max: 9, mean: 4, stdDev: 1}"
SHARED_PREFIX_FIELDS = (
    "groups: 2, promptsPerGroup: 2, prefixTokens: 8, uniqueTokens: 8, outputTokens: 8"
)
CONVERSATION_FIELDS = "count: 2, turns: 2, inputTokens: 8, outputTokens: 8"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: prompts}\ndata: {a: b}\n"
SERVER_METADATA = """{name: t, uid: 6d1f0c1e-0000-4000-8000-000000000000, generation: 3,
  creationTimestamp: 2027-01-04T10:00:00Z, annotations: {note: 2027-01-04}, managedFields: []}"""
CONCURRENCY_KEYS = ("stages", 0, "concurrency")
EXTRA_BODY_KEYS = ("target", "extraBody")


class ValidManifest(NamedTuple):
    text: str | bytes
    keys: tuple = CONCURRENCY_KEYS
    value: object = 1


VALID_MANIFESTS = {
    "minimal": ValidManifest(make_task()),
    "embeddings": ValidManifest(make_task_with_api("embeddings", INPUTS_ONLY)),
    "a rerank class": ValidManifest(
        make_task_with_api("chat", make_mix(f"api: rerank, workload: {INPUTS_ONLY}"))
    ),
    "integral float": ValidManifest(make_task_with_stage("concurrency: 4.0, requests: 2"), value=4),
    "an exponent": ValidManifest(make_task_with_stage("concurrency: 1e3, requests: 2"), value=1000),
    "underscores": ValidManifest(
        make_task_with_stage("concurrency: 1_000, requests: 2"), value=1000
    ),
    "octal": ValidManifest(make_task_with_stage("concurrency: 010, requests: 2"), value=8),
    "no octal": ValidManifest(make_task_with_stage("concurrency: 09, requests: 2"), value=9),
    "hexadecimal": ValidManifest(make_task_with_stage("concurrency: 0x10, requests: 2"), value=16),
    "a small rate": ValidManifest(
        make_task_with_stage("rate: 5e-1, requests: 2"), ("stages", 0, "rate"), 0.5
    ),
    "a schedule": ValidManifest(
        make_task(schedule="{cron: '*/15  0-6/2,23 1 Jan-MAR mon-fri,7', timeZone: Asia/Kolkata}")
    ),
    "a cron macro": ValidManifest(
        make_task(schedule="{cron: '@weekly'}"), ("schedule", "timeZone"), "UTC"
    ),
    "memory in G": ValidManifest(make_task(memory="1G"), ("memory",), "1G"),
    "a null takes the default": ValidManifest(make_task(memory=""), ("memory",), "1Gi"),
    "null in a mutually exclusive field": ValidManifest(
        make_task_with_stage("concurrency: 1, rate: null, requests: 2")
    ),
    "an e2e limit without streaming": ValidManifest(
        make_task(target=NON_STREAMING_TARGET, slo="{e2e: {maxMs: 500}}")
    ),
    "an empty slo": ValidManifest(make_task(slo="")),
    "a null label": ValidManifest(
        make_task(pod="{labels: {a: ~, b: c}}"), ("pod", "labels"), {"b": "c"}
    ),
    "nulls in extraBody": ValidManifest(
        make_task_with_target(
            "extraBody: {stop: null, top_p: 1.0, 'n': 1, logit_bias: {50: -9, 7: ~}}"
        ),
        EXTRA_BODY_KEYS,
        {"stop": None, "top_p": 1, "n": 1, "logit_bias": {"50": -9, "7": None}},
    ),
    "yes": ValidManifest(make_task(shareTarget="yes"), ("shareTarget",), True),
    "a date": ValidManifest(
        make_task_with_target("model: 2027-01-04"), ("target", "model"), "2027-01-04"
    ),
    "a time": ValidManifest(make_task_with_target("model: 1:30"), ("target", "model"), "1:30"),
    "a tag": ValidManifest(make_task_with_target("model: !!str 7"), ("target", "model"), "7"),
    "a merge": ValidManifest(
        make_task(stages=f"[&a {STAGE}, {{<<: *a, concurrency: 3}}]"),
        ("stages", 1),
        {"concurrency": 3, "requests": 2},
    ),
    "a BOM": ValidManifest(make_task().encode("utf-8-sig")),
    "CRLF": ValidManifest(make_task().replace("\n", "\r\n")),
    "UTF-16": ValidManifest(
        make_task_with_target("model: é").encode("utf-16"), ("target", "model"), "é"
    ),
    "tabs that don't indent": ValidManifest(make_task(seed="\t7\t"), ("seed",), 7),
    "JSON with tabs": ValidManifest(
        json.dumps(
            {
                "apiVersion": "benchtask.dev/v1alpha1",
                "kind": "BenchmarkTask",
                "metadata": {"name": "t"},
                "spec": {"workload": {"inferencePerf": {"inline": "a: \U0001f600"}}},
            },
            indent="\t",
        ),
        ("workload", "inferencePerf", "inline"),
        "a: \U0001f600",
    ),
    "among other kinds": ValidManifest(f"---\n{CONFIG_MAP}---\n{make_task()}---\n"),
    "in a List": ValidManifest(
        "apiVersion: v1\nkind: List\nitems:\n- " + make_task().replace("\n", "\n  ")
    ),
    "from kubectl get": ValidManifest(
        make_task(SERVER_METADATA) + "status: {phase: Completed, sloMet: true}\n"
    ),
    "a generated name": ValidManifest(make_task("{generateName: sweep-}")),
    "a distribution": ValidManifest(
        make_task_with_distribution("type: lognormal, min: 1, max: 9, mean: 4, stdDev: 1, shift: 2")
    ),
    "shared prefixes": ValidManifest(make_task_with_workload("sharedPrefix", SHARED_PREFIX_FIELDS)),
    "conversations": ValidManifest(make_task_with_workload("conversations", CONVERSATION_FIELDS)),
    "a baseline": ValidManifest(make_task(baseline="{lastPassing: true}")),
    "maximum steps": ValidManifest(
        make_sized_task(limits.MAX_TARGETS, 5, limits.MAX_STEPS // limits.MAX_TARGETS // 5)
    ),
    "the largest mix": ValidManifest(
        make_mix_task(*LARGEST_MIX, stages=format_mix_stages(MAX_MIX_STAGES)),
        ("stages", MAX_MIX_STAGES - 1, "rate"),
        1,
    ),
    "a search of the largest mix": ValidManifest(
        make_mix_task(*LARGEST_MIX, stages=None, search=SEARCH), ("search", "concurrency", "max"), 8
    ),
    "maximum points": ValidManifest(make_sized_task(point_count=limits.MAX_POINTS)),
    "maximum stages": ValidManifest(make_sized_task(stage_count=limits.MAX_STAGES)),
    "maximum searches": ValidManifest(
        make_sized_task(point_count=limits.MAX_SEARCHES, stage_count=0, search=SEARCH),
        ("search", "concurrency"),
        {"min": 1, "max": 8},
    ),
    "maximum instances": ValidManifest(make_task(parallelInstances=limits.MAX_INSTANCES)),
    "maximum inline": ValidManifest(make_inline_dataset_task(limits.MAX_INLINE_CHARACTERS)),
}

# Each value is a manifest and a substring of the local error message.
INVALID_MANIFESTS = {
    "a misspelt field": (
        make_task_with_stage("concurency: 1, requests: 2"),
        "line 7: spec.stages[0].concurency: unknown field. Did you mean concurrency?",
    ),
    "snake_case": (
        make_task(warmup_requests=0),
        "line 8: spec.warmup_requests: unknown field. Did you mean warmupRequests?",
    ),
    "a search rate below the minimum": (
        make_task(stages=None, search="{rate: {min: 0.000001, max: 1}}"),
        "spec.search.rate.min",
    ),
    "abbreviated field name": (
        make_task_with_stage("rate: 1, duration: 9"),
        "Did you mean durationSeconds?",
    ),
    "a fraction for a percentage": (make_task(slo="{minSuccessPercent: 0.99}"), "such as 99"),
    "a comma in a number": (make_task(slo="{ttft: {maxMs: 1,000}}"), "with no commas"),
    "result field name in the slo": (make_task(slo="{ttftMs: 500}"), "Did you mean ttft?"),
    "no such field": (
        make_task(slo="{speed: 1}"),
        "The fields here are minSuccessPercent, minCorrect",
    ),
    "an unknown null": (make_task(sead=""), "Did you mean seed?"),
    "too little indent": (
        make_task(slo="", ttft="{maxMs: 9}"),
        "line 9: spec.ttft: unknown here. It belongs under spec.slo",
    ),
    "too much indent": (
        make_task_with_target("slo: {}"),
        "spec.target.slo: unknown here. It belongs under spec:",
    ),
    "no indent": (
        make_task() + "memory: 2Gi\n",
        "line 8: memory: unknown here. It belongs under spec:",
    ),
    "inconsistent indentation": (make_task() + " seed: 1\n", "line 8: not valid YAML"),
    "a tab": (
        make_task() + "\tseed: 1\n",
        "line 8: not valid YAML (found character that cannot start any token). Indent with spaces",
    ),
    "an open bracket": (make_task(slo="{ttft: {maxMs: 9}", seed=1), "line 8: not valid YAML"),
    "no space after a colon": (
        make_task_with_stage("concurrency:1, requests: 2"),
        "put a space after `concurrency:`",
    ),
    "a template": (
        make_task(seed="{{ .Values.seed }}"),
        "line 8: spec.seed: is not a value. Render",
    ),
    "no dash": (make_task(stages=STAGE), "line 7: spec.stages: must be a list, with `- `"),
    "URL as the target": (
        make_task(target="http://sim"),
        "spec.target: must be a mapping of `key: value` lines, from: name, url",
    ),
    "no scheme": (
        make_task(target="{url: 'sim:8000'}"),
        "line 5: spec.target: url must look like http://",
    ),
    "memory without a unit": (make_task(memory=8), "such as 512Mi or 2Gi"),
    "memory in GB": (make_task(memory="2GB"), "such as 512Mi or 2Gi"),
    "unquoted CPU": (make_task(pod="{cpu: 1}"), 'such as 500m or "1"'),
    "p99": (
        make_task(slo="{ttft: {maxMs: 9, percentile: p99}}"),
        "percentile: must be a number, without a prefix or unit",
    ),
    "a fraction for a percentile": (
        make_task(slo="{ttft: {maxMs: 9, percentile: 0.99}}"),
        "must be at least 1",
    ),
    "a unit": (
        make_task_with_stage("rate: 1, durationSeconds: 60s"),
        "must be a number, without a prefix or unit",
    ),
    "a quoted number": (
        make_task_with_stage("concurrency: '4', requests: 2"),
        "must be an integer: remove the quotes",
    ),
    "a quoted boolean": (make_task(cancel='"true"'), "must be true or false: remove the quotes"),
    "a fraction": (make_task_with_stage("concurrency: 1.5, requests: 2"), "must be an integer"),
    "a boolean for a number": (make_task(seed="true"), "must be an integer"),
    "infinity": (make_task_with_stage("rate: .inf, requests: 2"), "must be a number"),
    "a number for text": (
        make_task_with_target("model: 3.1"),
        "model: must be a string: put it in quotes",
    ),
    "zero concurrency": (
        make_task_with_stage("concurrency: 0, requests: 2"),
        "concurrency: must be at least 1",
    ),
    "zero rate": (make_task_with_stage("rate: 0, requests: 2"), "rate: must be above 0"),
    "invalid enum value": (make_task_with_target("api: Chat"), "must be 'completions', 'chat', "),
    "no stages": (make_task(stages="[]"), "spec.stages: is empty"),
    "a null stage": (make_task(stages="[null]"), "spec.stages[0]: must be a mapping"),
    "no workload": (make_task(workload=None), "line 4: spec.workload: is missing"),
    "no spec": (make_task(target=None, workload=None, stages=None), "spec: is missing"),
    "no name": (make_task("{}"), "line 3: metadata: set at least one of name"),
    "invalid name": (make_task("{name: My_Task}"), "Use lower-case letters"),
    "a misspelt label": (make_task("{name: t, label: {a: b}}"), "Did you mean labels?"),
    "a number for a label": (make_task("{name: t, labels: {version: 1}}"), "put it in quotes"),
    "a space in a label's key": (
        make_task("{name: t, labels: {my team: a}}"),
        "line 3: metadata.labels",
    ),
    "invalid version": (
        make_task().replace("v1alpha1", "v1"),
        "line 1: apiVersion: must be benchtask.dev/v1alpha1",
    ),
    "invalid kind": (
        make_task().replace("BenchmarkTask", "Benchmark"),
        "line 2: kind: must be BenchmarkTask",
    ),
    "empty": ("# nothing\n", "contains no task"),
    "an inference-perf file": ("load: {}\ndata: {}\n", "under spec.workload.inferencePerf"),
    "literal API key": (
        make_task_with_target(f"apiKey: {SECRET}"),
        "apiKey: must be a mapping of `key: value` lines, from: secret, env",
    ),
    "API key as a variable name": (
        make_task_with_target(f"apiKey: {{env: {SECRET}}}"),
        "The environment variable",
    ),
    "API key as a mapping key": (
        make_task_with_target(f"apiKey: {{{SECRET}}}"),
        "apiKey.?: unknown field",
    ),
    "API key as an alias": (
        make_task_with_target(f"apiKey: *{SECRET}"),
        "Quote a value that starts with *",
    ),
    "API key in a syntax error": (make_task(seed=f"{SECRET}: a: b"), "line 8: not valid YAML"),
    "a password in a URL": (
        make_task(target=f"{{url: 'http://me:{SECRET}@sim'}}"),
        "with no user or password",
    ),
    "too many targets": (
        make_sized_task(target_count=limits.MAX_TARGETS + 1),
        "spec.targets: must be at most 8 items",
    ),
    "too many points": (
        make_sized_task(point_count=limits.MAX_POINTS + 1),
        "fixedLength: must be at most",
    ),
    "too many stages": (
        make_sized_task(stage_count=limits.MAX_STAGES + 1),
        "spec.stages: must be at most",
    ),
    "too many instances": (
        make_task(parallelInstances=limits.MAX_INSTANCES + 1),
        "must be at most 100",
    ),
    "too much concurrency": (
        make_task_with_stage(f"concurrency: {limits.MAX_CONCURRENCY + 1}, requests: 2"),
        "must be at most 20000",
    ),
    "too high a rate": (
        make_task_with_stage(f"rate: {limits.MAX_RATE + 0.5}, requests: 2"),
        "must be at most 100000",
    ),
    "too many requests": (
        make_task_with_stage(f"rate: 1, requests: {limits.MAX_REQUESTS + 1}"),
        "must be at most 1000000000",
    ),
    "timeout above the maximum": (
        make_task(timeoutSeconds=limits.MAX_SECONDS + 1),
        "must be at most 604800",
    ),
    "too many tokens": (
        make_task_with_workload(
            "fixedLength", f"inputTokens: {limits.MAX_TOKENS + 1}, outputTokens: 4"
        ),
        "must be at most 10000000",
    ),
    "too much inline": (
        make_inline_dataset_task(limits.MAX_INLINE_CHARACTERS + 1),
        "must be at most 200000 characters",
    ),
}

# Each item is a manifest and a substring of the violated rule's message.
RULE_VIOLATIONS = [
    (make_task(schedule="{cron: '0 0 2 * * *'}"), "cron must have five fields"),
    (make_task(schedule="{cron: '@nightly'}"), "or be a macro"),
    (make_task(schedule="{cron: '60 2 * * *'}"), "the minute in cron"),
    (make_task(schedule="{cron: '0 1,24 * * *'}"), "the hour in cron"),
    (make_task(schedule="{cron: '0 2 */0 * *'}"), "the day of month in cron"),
    (make_task(schedule="{cron: '0 2 * 1-13 *'}"), "the month in cron"),
    (make_task(schedule="{cron: '0 2 * * MONDAY'}"), "the day of week in cron"),
    (make_task(schedule="{cron: '@daily', timeZone: Europe/Berlim}"), "timeZone must be"),
    (make_task(schedule="{cron: '@daily', timeZone: Local}"), "must be an IANA time zone"),
    (make_task(schedule="{cron: '@daily', timeZone: '+02:00'}"), "such as Europe/Berlin"),
    (
        make_task(slo="{tpot: {maxMs: 50}, tokensPerSecondPerUser: {min: 30}}"),
        "at most one of tpot, tokensPerSecondPerUser",
    ),
    (
        make_task(
            target="{url: 'http://a', stream: false}", slo="{tokensPerSecondPerUser: {min: 30}}"
        ),
        "need streamed responses",
    ),
    (make_task(sizing="{concurrency: 5, rate: 5}"), "at most one of concurrency, rate"),
    (make_task(sizing="{pricePerReplicaHour: 2}"), "needs a capacity: set slo or search"),
    (make_task(sizing="{rate: 5}", slo="{e2e: {maxMs: 50}}"), "sizing.rate needs a load by rate"),
    (
        make_task_with_workload("trace", "source: {inline: a}, startSeconds: 5, endSeconds: 5"),
        "endSeconds must be above",
    ),
    (
        make_task_with_workload("dataset", "source: {hub: {revision: main}}"),
        "exactly one of model, dataset",
    ),
    (make_task_with_workload("dataset", "source: {hub: {dataset: a/b}}"), "set path with dataset"),
    (
        make_task_with_workload("dataset", "source: {inline: a}, column: a, template: b"),
        "of column, template",
    ),
    (make_task(workload="{mix: [{name: a, workload: {}}]}"), "set exactly one of fixedLength"),
    (make_mix_task("weight: 1, rate: 1"), "at most one of weight, rate, concurrency"),
    (make_mix_task("rate: 1", "concurrency: 1"), "a class with no rate, concurrency or"),
    (make_mix_task("weight: 1", "speedup: 1"), "a class's speedup requires a trace"),
    (make_mix_task("weight: 1", "rate: 1").replace("c1", "c0"), "each class of a mix must have"),
    (make_mix_task("weight: 1", point_count=2), "a class's fixedLength has one point"),
    (make_mix_task("weight: 1", stages="[{rate: 1}]"), "with a mix, each stage"),
    (make_mix_task(*LARGEST_MIX, stages=format_mix_stages(MAX_MIX_STAGES + 1)), "(classes + "),
    (make_task(targets="[{name: a, url: 'http://a'}]"), "at most one of target, targets"),
    (make_task(search=SEARCH), "at most one of stages, search"),
    (make_task(stages=None, search=SEARCH, repetitions=2), "repetitions requires stages"),
    (
        make_task(stages=format_mix_stages(5), repetitions=limits.MAX_STEPS // 5 + 1),
        "times repetitions may be 200",
    ),
    (
        make_mix_task(*LARGEST_MIX, stages=format_mix_stages(MAX_MIX_STAGES), repetitions=2),
        "times repetitions times (classes + ",
    ),
    (make_task(target=None), "set target or targets"),
    (make_task(stages=None), "set stages or search"),
    (make_task(workload=INFERENCE_PERF), "defines the stages"),
    (make_sized_task(target_count=2).replace("t1", "t0"), "a unique name"),
    (make_sized_task(target_count=2).replace("name: t1, ", ""), "a unique name"),
    (make_task_with_stage("concurrency: 1"), "each stage needs requests or durationSeconds"),
    (make_sized_task(point_count=4, stage_count=limits.MAX_STEPS // 4 + 1), "repetitions may be"),
    (
        make_sized_task(point_count=limits.MAX_SEARCHES + 1, stage_count=0, search=SEARCH),
        "a search may cover",
    ),
    (
        make_task_with_stage("concurrency: 1, rate: 1, requests: 2"),
        "exactly one of concurrency, rate",
    ),
    (
        make_task(workload="{dataset: {source: {path: a}}, corpus: {path: b}}"),
        "at most one of corpus, dataset",
    ),
    (
        make_task(
            workload="{mix: [{name: a, workload: {corpus: {path: b}, "
            "dataset: {source: {path: a}}}}]}",
        ),
        "at most one of corpus, dataset",
    ),
    (
        make_task(
            workload="{trace: {source: {path: a}}}", stages=None, search="{speedup: {max: 2}}"
        ),
        "search.speedup requires slo",
    ),
    (make_task_with_stage("speedup: 2, durationSeconds: 1"), "speedup requires a trace"),
    (make_task_with_stage("rate: 1, burstiness: 2, requests: 2"), "burstiness requires arrivals"),
    (make_task_with_stage("rate: 1, endRate: 2"), "endRate requires rate and durationSeconds"),
    (
        make_task_with_stage("rate: 1, endRate: 2, durationSeconds: 1, requests: 2"),
        "endRate excludes requests",
    ),
    (make_task_with_stage("concurrency: 1, maxConcurrency: 1"), "maxConcurrency requires rate"),
    (
        make_task_with_target("metricsEndpoints: [{url: 'http://a', gpus: ['0']}]"),
        "gpus requires role",
    ),
    (make_task_with_target("sessionHeader: Host"), "sessionHeader names a header"),
    (make_task_with_stage("speedup: 2, requests: 2"), "speedup excludes requests"),
    (
        make_task_with_stage("concurrency: 1, arrivals: constant, requests: 2"),
        "arrivals requires rate",
    ),
    (make_task(stages=None, search="{}"), "exactly one of concurrency, rate"),
    (make_task(stages=None, search="{rate: {max: 0.5}}"), "min must not be above max"),
    (make_task(stages=None, search="{concurrency: {min: 9, max: 8}}"), "min must not be above max"),
    (make_task(export="{path: a, pvc: {claimName: b}}"), "at most one of s3, pvc, path"),
    (make_task(export="{publicUrl: 'results.example'}"), "publicUrl must look like"),
    (make_task(export="{s3: {url: 's3://a', endpoint: 'a:9000'}}"), "endpoint must look like"),
    (make_task(baseline="{}"), "exactly one of source, task or lastPassing"),
    (make_task(target="{model: m}"), "exactly one of url, service"),
    (make_task_with_target("apiKey: {env: K}, serviceAccountToken: true"), "at most one of apiKey"),
    (make_task(target="{url: ''}"), "url must look like"),
    (make_task_with_target("proxy: 'socks5://a'"), "proxy must look like"),
    (make_task_with_target("metricsUrl: /metrics"), "metricsUrl must look like"),
    (make_task_with_target("apiKey: {}"), "at least one of secret, env"),
    (make_task_with_target("headers: [{name: a}]"), "exactly one of value, valueFrom"),
    (
        make_task_with_target(f"headers: [{{name: X-API-Key, value: {SECRET}}}]"),
        "give it by valueFrom",
    ),
    (
        make_task_with_target("tls: {ca: {path: a}, insecureSkipVerify: true}"),
        "either ca or insecureSkipVerify",
    ),
    (
        make_task_with_target("tls: {clientCertificate: {certificate: {}, key: {path: a}}}"),
        "at least one of secret, path",
    ),
    (
        make_task_with_target(
            "tls: {clientCertificate: {certificate: {path: a}, key: {path: '-----BEGIN KEY'}}}"
        ),
        "not its content",
    ),
    (make_task_with_target(f"tls: {{ca: {{inline: {'a' * 16001}}}}}"), "an inline ca may hold"),
    (make_task(target=NON_STREAMING_TARGET, slo="{ttft: {maxMs: 500}}"), "need streamed responses"),
    (
        make_task(target=None, targets=f"[{NON_STREAMING_TARGET}]", slo="{itl: {maxMs: 50}}"),
        "remove stream: false",
    ),
    (make_task(tokenizer="{}"), "exactly one of path, inline"),
    (make_task(tokenizer="{url: 'ftp://a'}"), "url must look like"),
    (make_task(tokenizer="{git: {repository: 'git@a:b', path: c}}"), "repository must look like"),
    (make_task(workload="{}"), "exactly one of fixedLength"),
    (make_task_with_workload("fixedLength", "outputTokens: 4"), "exactly one of inputTokens"),
    (make_task_with_workload("fixedLength", "inputTokens: 4"), "point needs outputTokens"),
    (
        make_task_with_workload(
            "fixedLength", f"inputTokens: 4, outputTokens: 4, outputDistribution: {DISTRIBUTION}"
        ),
        "at most one of outputTokens",
    ),
    (
        make_task_with_workload("fixedLength", "inputTokens: 4, outputTokens: 4, batchSize: 2"),
        "takes no batchSize",
    ),
    (
        make_task_with_workload("conversations", "count: 2, turns: 2, inputTokens: 8"),
        "exactly one of outputTokens",
    ),
    (make_task_with_target("api: embeddings"), "generate no tokens"),
    (make_task_with_api("embeddings", "{canary: {inputTokens: 64}}"), "generate no tokens"),
    (
        make_task_with_api("embeddings", "{dataset: {source: {inline: a}, expectedColumn: b}}"),
        "generate no tokens",
    ),
    (make_task_with_images("width: 64, height: 64", api="completions"), "images work only with"),
    (make_task_with_images("height: 64"), "exactly one of width"),
    (make_task_with_images("width: 64"), "exactly one of height"),
    (
        make_task_with_images(
            f"width: 64, height: 64, count: 2, countDistribution: {DISTRIBUTION}"
        ),
        "at most one of count",
    ),
    (
        make_task_with_images(
            "width: 64, height: 64, countDistribution: {type: uniform, min: 1, max: 65}"
        ),
        "countDistribution.max must be",
    ),
    (
        make_task_with_api("rerank", f"{{conversations: {{{CONVERSATION_FIELDS}}}}}"),
        "generate no tokens",
    ),
    (
        make_task_with_api("embeddings", "{dataset: {source: {inline: a}, outputTokens: 4}}"),
        "generate no tokens",
    ),
    (
        make_task_with_api("embeddings", make_mix(f"workload: {{fixedLength: [{POINT}]}}")),
        "generate no tokens",
    ),
    (
        make_task_with_api("embeddings", make_mix(f"api: chat, workload: {INPUTS_ONLY}")),
        "point needs outputTokens",
    ),
    (make_task_with_api("rerank", INPUTS_ONLY, slo="{ttft: {maxMs: 5}}"), "only an E2E"),
    (make_task_with_api("rerank", INPUTS_ONLY, goodput="{e2ePerTokenMs: 5}"), "only an E2E"),
    (
        make_task_with_api(
            "chat", make_mix(f"api: rerank, workload: {INPUTS_ONLY}, slo: {{itl: {{maxMs: 5}}}}")
        ),
        "only an E2E",
    ),
    (make_task_with_api("rerank", "{dataset: {source: {inline: a}}}"), "needs documentsColumn"),
    (
        make_task_with_api("chat", "{dataset: {source: {inline: a}, documentsColumn: b}}"),
        "only with the rerank API",
    ),
    (
        make_task(target=NON_STREAMING_TARGET, slo="{timeToAnswer: {maxMs: 500}}"),
        "need streamed responses",
    ),
    (make_task_with_distribution("type: normal, min: 1, max: 9, stdDev: 1"), "needs a mean"),
    (make_task_with_distribution("type: normal, min: 1, max: 9, mean: 4"), "need a stdDev"),
    (make_task_with_distribution("type: uniform, min: 1, max: 9, mean: 2"), "mean works only with"),
    (
        make_task_with_distribution("type: poisson, min: 1, max: 9, mean: 2, stdDev: 5"),
        "stdDev works only with",
    ),
    (
        make_task_with_distribution("type: normal, min: 1, max: 9, mean: 2, stdDev: 1, skew: 3"),
        "skew works only with",
    ),
    (
        make_task_with_distribution("type: poisson, min: 1, max: 9, mean: 2, shift: 1"),
        "shift works only with",
    ),
    (
        make_task_with_distribution(
            "type: lognormal, min: 1, max: 9, mean: 4, stdDev: 1, shift: 4"
        ),
        "above its shift",
    ),
    (
        make_task_with_workload(
            "sharedPrefix", f"{SHARED_PREFIX_FIELDS}, prefixDistribution: {DISTRIBUTION}"
        ),
        "one of prefixTokens",
    ),
    (
        make_task_with_workload(
            "sharedPrefix", f"{SHARED_PREFIX_FIELDS}, uniqueDistribution: {DISTRIBUTION}"
        ),
        "one of uniqueTokens",
    ),
    (
        make_task_with_workload("sharedPrefix", SHARED_PREFIX_FIELDS.replace("2", "1001")),
        "groups times promptsPerGroup",
    ),
    (
        make_task(workload="{canary: {inputTokens: 64}}", stages="[{concurrency: 1}]"),
        "with a canary workload",
    ),
    (
        make_task_with_workload(
            "conversations", f"{CONVERSATION_FIELDS}, turnsDistribution: {DISTRIBUTION}"
        ),
        "one of turns",
    ),
    (
        make_task_with_workload(
            "conversations",
            f"{CONVERSATION_FIELDS}, ownPrefixTokens: 0, ownPrefixDistribution: {DISTRIBUTION}",
        ),
        "one of ownPrefixTokens",
    ),
    (
        make_task_with_workload(
            "conversations",
            f"{CONVERSATION_FIELDS}, thinkSeconds: 0, thinkDistribution: {DISTRIBUTION}",
        ),
        "one of thinkSeconds",
    ),
]

# kubectl alters these before the API server receives them. A local run rejects them.
AMBIGUOUS_MANIFESTS = {
    "Latin-1": (make_task_with_target("model: é").encode("latin-1"), "Save it as UTF-8"),
    "duplicate key": (
        make_task(seed=1) + "  seed: 2\n",
        "line 9: spec.seed: is also set on line 8",
    ),
    "boolean key": (
        make_task_with_target("extraBody: {n: 2}"),
        "reads this key as false, so put it in quotes",
    ),
    "two tasks": (
        f"{make_task()}---\n{make_task('{name: u}')}",
        "contains 2 tasks: t (line 1), u (line 9)",
    ),
}


def write_manifest(text, directory):
    path = directory / "task.yaml"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path
