"""Writes the files that are generated from the models. Run it in the repository's root."""

import json
from pathlib import Path

import yaml

from benchtask.codegen.crd import build_crd
from benchtask.codegen.reference import render_reference_page
from benchtask.codegen.schema import build_editor_schema
from benchtask.results.status import Status

GENERATED_NOTICE = (
    "Generated from the models by `python -m benchtask.codegen.generate`. Do not edit."
)


def render_generated_files() -> dict[str, str]:
    # The JSON round trip copies shared lists, which would otherwise become YAML aliases.
    crd = json.loads(json.dumps(build_crd(Status)))
    crd_yaml = yaml.safe_dump(crd, sort_keys=False, width=200)
    schema = json.dumps({"$comment": GENERATED_NOTICE} | build_editor_schema(), indent=1)
    return {
        "crds/benchmarktasks.yaml": f"# {GENERATED_NOTICE}\n{crd_yaml}",
        "loadgen/benchtask/spec/task.schema.json": f"{schema}\n",
        "docs/spec.md": f"<!-- {GENERATED_NOTICE} -->\n{render_reference_page()}",
    }


if __name__ == "__main__":
    for name, text in render_generated_files().items():
        Path(name).write_text(text, encoding="utf-8")
