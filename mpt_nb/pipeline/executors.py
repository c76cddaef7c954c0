"""Execution of jobs in this process's threads, or on an executor that the user supplies."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias

from mpt_nb.errors import InputError
from mpt_nb.results.jobs import CANCELLED_OUTCOME, Job, Outcome, build_failed_outcome
from mpt_nb.utils.process_state import get_cpu_count, is_forked_with_jax, limit_blas_threads

CompletionCallback: TypeAlias = Callable[[Job, Outcome], None]
# With more participants in a job, at most one fit per core is in memory at a time.
_MAX_PARTICIPANTS_FOR_EXTRA_WORKER = 1000


def validate_executor(executor: object) -> None:
    if not (executor is None or isinstance(executor, Executor)):
        raise InputError(
            "`executor` must be a concurrent.futures.Executor, such as a Dask client's "
            f"get_executor(), got a {type(executor).__name__}."
        )


def run_in_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` as an executor's worker must: with one BLAS thread, and not in a fork."""
    if is_forked_with_jax():
        raise RuntimeError(
            "JAX would hang in a process that was forked after a fit. Make the pool with "
            "mp_context=multiprocessing.get_context('spawn')."
        )
    with limit_blas_threads():
        return function(*arguments)


class ThreadScheduler:
    """Runs `jobs` in order on one thread per core, and reports their progress."""

    def __init__(
        self,
        jobs: Sequence[Job],
        on_progress: Callable[[Job, float], None],
        on_complete: CompletionCallback,
        raise_errors: bool,
    ) -> None:
        self._queue, self._raise_errors = deque(jobs), raise_errors
        self._on_progress, self._on_complete = on_progress, on_complete
        self._can_add_worker = all(
            len(job.participant_indices) <= _MAX_PARTICIPANTS_FOR_EXTRA_WORKER for job in jobs
        )
        self._pool = ThreadPoolExecutor(get_cpu_count() + 1, thread_name_prefix="mpt_nb")
        for _ in range(get_cpu_count()):
            self._pool.submit(self._run_worker, self._queue.popleft)

    def start_extra_worker(self) -> None:
        """Start the slowest jobs on one more thread, so that they do not run alone at the end."""
        if self._can_add_worker:
            self._pool.submit(self._run_worker, self._queue.pop)
            self._can_add_worker = False

    def shutdown(self, wait: bool) -> None:
        self._queue.clear()
        self._pool.shutdown(wait)

    def _run_worker(self, pop_job: Callable[[], Job]) -> None:
        with limit_blas_threads():
            while True:
                try:
                    job = pop_job()
                except IndexError:
                    return
                try:
                    outcome = job.run(partial(self._on_progress, job), self._raise_errors)
                except Exception as error:
                    outcome = build_failed_outcome(error, self._raise_errors)
                self._on_complete(job, outcome)


class ExecutorScheduler:
    """Submits all `jobs` to `executor` at once. A job that has started cannot be cancelled."""

    def __init__(
        self,
        jobs: Sequence[Job],
        executor: Executor,
        on_complete: CompletionCallback,
        raise_errors: bool,
    ) -> None:
        self._on_complete, self._raise_errors = on_complete, raise_errors
        self._futures = [
            executor.submit(run_in_worker, _run_job, job, raise_errors) for job in jobs
        ]
        for job, future in zip(jobs, self._futures, strict=True):
            future.add_done_callback(partial(self._handle_completion, job))

    def start_extra_worker(self) -> None:
        """Do nothing, because the executor decides on its workers."""

    def shutdown(self, wait: bool) -> None:
        for future in self._futures:
            future.cancel()

    def _handle_completion(self, job: Job, future: Future[Outcome]) -> None:
        if future.cancelled():
            self._on_complete(job, CANCELLED_OUTCOME)
        elif error := future.exception():
            self._on_complete(job, build_failed_outcome(error, self._raise_errors))
        else:
            self._on_complete(job, future.result())


def _run_job(job: Job, raise_errors: bool) -> Outcome:
    return job.run(raise_errors=raise_errors)
