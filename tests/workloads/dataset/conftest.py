from tests.support.dataset_fixtures import resolve_dataset

__all__ = ["resolve_dataset"]
