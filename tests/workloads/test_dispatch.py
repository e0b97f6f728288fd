from benchtask.spec.workload import Workload
from benchtask.workloads.dispatch import WORKLOAD_TYPES


def test_every_workload_field_has_an_implementation():
    assert set(WORKLOAD_TYPES) == set(Workload.model_fields) - {"corpus"}
