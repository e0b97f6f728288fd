import itertools
import re

import pytest

from benchtask.coordinator.search import get_next_search_stage
from benchtask.errors import InvalidInputError
from benchtask.local.plan import describe_task
from benchtask.planning.load import get_instance_load
from benchtask.planning.mix import apply_class_plans, apportion_count, list_class_steps
from benchtask.planning.workers import list_peak_steps
from benchtask.results.status import TargetInfo
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.manifest import load_manifest
from benchtask.workloads.resolve import fit_class_to_context, resolve_task
from tests.support.cli import write_task
from tests.support.mixes import make_class, make_mix_plan, make_mix_spec

MIX = [
    make_class("chat", rate=6),
    make_class("agents", concurrency=2),
    make_class("small", weight=3),
    make_class("large"),
]


def get_class_loads(attribute, **fields):
    """Return, for each class of MIX, the `attribute` of the loads of three instances."""
    plan = make_mix_plan(make_mix_spec(MIX, parallelInstances=3, **fields))
    [step] = list_peak_steps(plan)
    return [
        [
            getattr(get_instance_load(part.plan, part.step.stage, index), attribute)
            for index in range(3)
        ]
        for part in list_class_steps(plan, step)
    ]


def test_instances_multiply_weighted_load_and_divide_fixed_load():
    stages = [{"rate": 8, "durationSeconds": 10}]
    assert get_class_loads("rate", stages=stages) == [[2] * 3, [0] * 3, [6] * 3, [2] * 3]
    assert get_class_loads("concurrency", stages=stages)[1] == [1, 1, 0]
    counts = get_class_loads("request_count", stages=stages)
    assert counts == [[20] * 3, [None] * 3, [60] * 3, [20] * 3]


def test_instances_divide_every_load_of_a_search():
    search = {"concurrency": {"max": 8}}
    loads = get_class_loads("concurrency", search=search)
    assert loads == [[0, 0, 0], [1, 1, 0], [2, 2, 2], [1, 1, 0]]
    assert get_class_loads("rate", search=search)[0] == [2, 2, 2]


def test_requests_limit_only_weighted_classes_which_end_together():
    stages = [{"rate": 10, "requests": 5}]
    counts = get_class_loads("request_count", stages=stages)
    assert [count for count, *_ in counts] == [None, None, 4, 1]
    assert [rate for rate, *_ in get_class_loads("rate", stages=stages)] == [2, 0, 8, 2]


@pytest.mark.parametrize("weights", [[1, 1, 1], [99, 1], [0.5, 0.3, 0.2], [1000, 1, 1, 1]])
def test_apportioned_counts_are_positive_and_never_fall_as_total_grows(weights):
    totals = range(len(weights), 200)
    counts = [apportion_count(total, weights) for total in totals]
    assert list(map(sum, counts)) == list(totals)
    assert counts[0] == [1] * len(weights)
    for earlier_counts, later_counts in itertools.pairwise(counts):
        assert all(map(int.__le__, earlier_counts, later_counts, strict=True))
    expected_counts = [10**6 * weight / sum(weights) for weight in weights]
    assert apportion_count(10**6, weights) == pytest.approx(expected_counts, abs=1)


@pytest.mark.parametrize(
    ("fields", "field_path"),
    [
        ({"stages": [{"concurrency": 1, "requests": 9}]}, "stages[0].concurrency"),
        ({"stages": [{"rate": 1, "requests": 1}]}, "stages[0].requests"),
        ({"search": {"concurrency": {"max": 1}}}, "search.concurrency.max"),
    ],
)
def test_load_that_leaves_a_weighted_class_idle_is_refused(fields, field_path):
    message = re.escape(f"{field_path}: found 1, expected at least 2")
    with pytest.raises(InvalidInputError, match=message):
        make_mix_plan(make_mix_spec(MIX, **fields))


def test_search_starts_with_a_slot_for_each_weighted_class():
    plan = make_mix_plan(make_mix_spec(MIX, search={"concurrency": {"max": 8}}))
    assert plan.search.concurrency.min == 2


def test_workload_key_covers_loads_but_not_order_or_scale_of_weights():
    def get_key(*mix):
        return make_mix_plan(make_mix_spec(list(mix))).points[0].key

    chat, agents, small, large = MIX
    assert get_key(*MIX) == get_key(large | {"weight": 2}, small | {"weight": 6}, agents, chat)
    assert get_key(*MIX) != get_key(chat | {"rate": 7}, agents, small, large)
    assert get_key(*MIX) != get_key(chat, agents, small, large | {"weight": 2})
    assert get_key(*MIX) != get_key(chat, agents, small, make_class("large", output_tokens=5))


def test_invalid_class_settings_name_the_class():
    with pytest.raises(InvalidInputError, match=r"mix\[0\]\.extraBody\.max_tokens"):
        make_mix_plan(make_mix_spec([make_class("a", extraBody={"max_tokens": 1})]))
    dataset = {"dataset": {"source": {"path": "absent.jsonl"}}}
    with pytest.raises(InvalidInputError, match=r"^class rows: .*absent\.jsonl does not exist"):
        make_mix_plan(make_mix_spec([{"name": "rows", "workload": dataset}]))


def test_plan_lists_each_class_and_counts_all_requests(tmp_path):
    path = write_task(
        tmp_path,
        "http://server",
        workload={"mix": [MIX[0], *MIX[2:]]},
        stages=[{"rate": 8, "durationSeconds": 10}],
    )
    lines = list(describe_task(load_manifest(path)))
    assert "  step 1, class small: 6 requests/s (scattered), 10 s, 60 requests" in lines
    assert "140 requests with 4,480 input and 560 output tokens; 3 more to warm up" in lines[-1]


def resolve_fixed_trace_mix(directory, content, **trace_settings):
    (directory / "trace.csv").write_text(content)
    trace = {"source": {"path": "trace.csv"}, **trace_settings}
    mix = [{"name": "chat", "speedup": 2, "workload": {"trace": trace}}, make_class("batch")]
    spec = make_mix_spec(mix, search={"concurrency": {"max": 8}})
    return resolve_task(spec, SourceFetcher(directory, directory))


@pytest.mark.parametrize("trace_seconds", [10, 600])
def test_search_step_lasts_for_whole_fixed_trace(tmp_path, trace_seconds):
    content = f"time_seconds,isl,osl\n0,9,2\n{trace_seconds},9,2\n"
    plan = resolve_fixed_trace_mix(tmp_path, content).plan
    plan = plan.replace(targets=[TargetInfo(name="server", model="m")])
    stage = get_next_search_stage(plan, plan.search, [])
    assert stage.ramp_seconds + stage.duration_seconds == pytest.approx(trace_seconds / 2 + 0.1)
    assert stage.ramp_seconds <= stage.duration_seconds / 4


def test_fixed_speedup_requires_timestamps(tmp_path):
    with pytest.raises(InvalidInputError, match=r"class chat: speedup requires .* timestamps"):
        resolve_fixed_trace_mix(tmp_path, "isl,osl\n9,2\n")


def test_mix_key_covers_rows_skipped_for_context_limit(tmp_path):
    content = "time_seconds,isl,osl\n0,9,2\n1,900,2\n"
    task = resolve_fixed_trace_mix(tmp_path, content, overContext="skip")

    def get_key(context_limit):
        class_plans = [fit_class_to_context(entry, context_limit).plan for entry in task.classes]
        return apply_class_plans(task.plan, class_plans).points[0].key

    assert get_key(2000) == get_key(1000) != get_key(100)
