import functools
import hashlib
import operator

import pytest

from benchtask.spec.source import Credential, KeyRef, Source, SourceKind
from benchtask.spec.task import Spec, find_models


def test_replace_sets_known_field():
    assert KeyRef(name="a", key="b").replace(key="c") == KeyRef(name="a", key="c")


@pytest.mark.parametrize("field_name", ["unknown", "configMap"])
def test_replace_rejects_unknown_field_and_alias(field_name):
    with pytest.raises(TypeError, match=f"Source has no field named {field_name}$"):
        Source(path="a").replace(path="b", **{field_name: None})


def test_secret_variable_is_hash_of_name_and_key():
    digest = hashlib.sha256(b"llama/token").hexdigest()
    credential = Credential(secret=KeyRef(name="llama", key="token"))
    assert credential.secret_env_name == f"BENCHTASK_SECRET_{digest[:12].upper()}"


def test_equal_sources_have_distinct_paths_and_kinds():
    source_fields = {"path": "file"}
    spec = Spec.model_validate(
        {
            "targets": [{"name": "a", "url": "http://127.0.0.1:1", "tls": {"ca": source_fields}}],
            "tokenizer": source_fields,
            "workload": {"dataset": {"source": source_fields}},
            "stages": [{"concurrency": 1}],
        }
    )
    sources = dict(find_models(Source, spec))
    assert {path: spec.get_source_kind(source) for path, source in sources.items()} == {
        "spec.targets[0].tls.ca": SourceKind.FILE,
        "spec.tokenizer": SourceKind.TOKENIZER,
        "spec.workload.dataset.source": SourceKind.DATASET,
    }
    for path in sources:
        assert functools.reduce(operator.getitem, path.keys, spec.to_dict()) == source_fields
