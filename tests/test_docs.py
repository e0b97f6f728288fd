"""Checks that the manifests, links, failure reasons and codes in the documentation are valid."""

import re
from pathlib import Path

import pytest
import yaml

from benchtask.errors import Reason
from benchtask.local.plan import describe_task
from benchtask.results.findings import NoVerdictCode, SloViolationCode, WarningCode
from benchtask.spec.manifest import load_manifest, parse_spec
from benchtask.spec.mix import TaskWorkload
from benchtask.spec.task import Spec

REPOSITORY_ROOT = Path(__file__).parent.parent
README_PATH = REPOSITORY_ROOT / "README.md"
MANUAL_PAGES = sorted(REPOSITORY_ROOT.glob("docs/*.md"))
PAGES = [*sorted(REPOSITORY_ROOT.glob("*.md")), *MANUAL_PAGES]
TROUBLESHOOTING_PATH = REPOSITORY_ROOT / "docs/troubleshooting.md"
EXAMPLE_TASK_PATHS = [
    path
    for path in sorted(REPOSITORY_ROOT.glob("examples/**/*.yaml"))
    if re.search(r"(?m)^kind: BenchmarkTask", path.read_text()) and "{{" not in path.read_text()
]
SPEC_KEYS = {field.alias for field in Spec.model_fields.values()}
WORKLOAD_KEYS = {field.alias for field in TaskWorkload.model_fields.values()}


def list_spec_snippets():
    for page in PAGES:
        for snippet_number, text in enumerate(
            re.findall(r"(?s)```yaml\n(.*?)```", page.read_text()), 1
        ):
            snippet = yaml.safe_load(text)
            snippet = snippet["spec"] if snippet.get("kind") == "BenchmarkTask" else snippet
            snippet = snippet["spec"] if snippet.keys() == {"spec"} else snippet
            if snippet.keys() & WORKLOAD_KEYS:
                snippet = {"workload": snippet}
            if snippet.keys() & SPEC_KEYS:
                yield pytest.param(snippet, id=f"{page.name}-{snippet_number}")


@pytest.mark.parametrize(
    "path", EXAMPLE_TASK_PATHS, ids=lambda path: str(path.relative_to(REPOSITORY_ROOT))
)
def test_example_task_can_be_planned(path):
    assert list(describe_task(load_manifest(path)))[-1].startswith(("Total", "Note"))


@pytest.mark.parametrize("snippet", list(list_spec_snippets()))
def test_documented_snippet_is_valid_in_a_spec(snippet):
    required_fields = {"workload": {"fixedLength": [{"inputTokens": 8, "outputTokens": 8}]}}
    if "targets" not in snippet:
        required_fields["target"] = {"url": "http://server"}
    if "search" not in snippet and "inferencePerf" not in snippet.get("workload", {}):
        required_fields["stages"] = [{"concurrency": 1, "requests": 1}]
    assert snippet.keys() <= parse_spec(required_fields | snippet).to_dict().keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for filename, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / filename if filename else page
        assert target.exists(), filename
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
            ]


def test_readme_lists_every_page():
    readme = README_PATH.read_text()
    assert [page.name for page in MANUAL_PAGES if f"docs/{page.name}" not in readme] == []


def test_troubleshooting_page_documents_every_failure_reason():
    source = "".join(path.read_text() for path in REPOSITORY_ROOT.glob("loadgen/**/*.py"))
    # The reason is the first argument of an exception or a helper, or a field of a failure.
    pattern = r"(?:Error\(|fail\w*\(|(?:Failure|StatusReason)\(\s*reason=)\s*Reason\.(\w+)"
    reasons = {Reason[name] for name in re.findall(pattern, source)} - {Reason.CANCELLED}
    page = TROUBLESHOOTING_PATH.read_text()
    assert len(reasons) > 15
    assert [reason for reason in reasons if f"`{reason}`" not in page] == []


def test_troubleshooting_page_documents_every_finding_code():
    page = TROUBLESHOOTING_PATH.read_text()
    codes = [*SloViolationCode, *NoVerdictCode, *WarningCode]
    assert [code for code in codes if f"`{code}`" not in page] == []
