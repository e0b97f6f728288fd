"""An instance's part of a workload, and a worker's share of that part."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerShare:
    """The slots, users and requests of an instance that belong to one of `count` workers.

    A slot or a user belongs to the worker at its index modulo `count`. A request belongs to the
    worker of the slot or user at its index modulo `period`, so a worker with more slots or users
    sends proportionally more requests.
    """

    index: int
    count: int
    period: int

    def select_indexes(self, total: int) -> range:
        """Return the indexes of this worker's slots or users, of the instance's `total`."""
        return range(self.index, total, self.count)

    def count_earlier_slots(self, total: int) -> int:
        """Return the slots of the workers with a lower index. A worker counts as at least one."""
        return sum(len(range(index, total, self.count)) or 1 for index in range(self.index))

    def owns_request(self, request_index: int) -> bool:
        return request_index % self.period % self.count == self.index

    def count_requests(self, total: int) -> int:
        """Return how many of the instance's first `total` requests belong to this worker."""
        period_count, remainder = divmod(total, self.period)
        requests_per_period = len(self.select_indexes(self.period))
        return period_count * requests_per_period + len(self.select_indexes(remainder))

    def iter_request_indexes(self, start: int = 0) -> Iterator[int]:
        """Return the infinite sequence of this worker's request indexes within the instance."""
        return filter(self.owns_request, itertools.count(start))


SINGLE_WORKER = WorkerShare(index=0, count=1, period=1)


@dataclass(frozen=True, slots=True)
class Shard:
    """One of `count` disjoint parts of a sequence: the items at `index` modulo `count`.

    Random values depend on `index` and never on `worker`, so the worker count changes no request.
    """

    index: int
    count: int
    worker: WorkerShare = SINGLE_WORKER

    def get_global_index(self, local_index: int) -> int:
        """Return the index in the whole sequence of this shard's item at `local_index`."""
        return local_index * self.count + self.index

    def iter_global_indexes(self, start: int = 0) -> Iterator[int]:
        """Return the infinite, ascending sequence of the worker's indexes from `start` on."""
        local_start = len(range(self.index, start, self.count))
        return map(self.get_global_index, self.worker.iter_request_indexes(local_start))
