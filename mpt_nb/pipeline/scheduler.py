"""Concurrent execution of a plan's jobs, with progress, checkpoints and cancellation."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic

from mpt_nb.pipeline.executors import ExecutorScheduler, ThreadScheduler, validate_executor
from mpt_nb.planning.plan import MultiversePlan
from mpt_nb.results.jobs import CANCELLED_OUTCOME, CancelledError, Job, Outcome
from mpt_nb.results.results import Results
from mpt_nb.results.settings import Universe
from mpt_nb.storage.checkpoints import Checkpoints
from mpt_nb.utils.text_io import FilePath

_POLL_SECONDS = 0.1  # also the longest delay of a cancellation
# After `on_results`, the next call waits this multiple of its duration, up to a maximum.
_THROTTLE_FACTOR, _MAX_THROTTLE_SECONDS = 5, 3.0
_MAX_UNFINISHED_PROGRESS = 0.99
_logger = logging.getLogger(__name__)


class MultiverseRun:
    """One execution of `plan`.

    Args:
        previous: Results whose fits are reused where their inputs are unchanged.
        raise_errors: Whether `execute_plan` raises the first exception of a fit, or only logs it.
    """

    def __init__(
        self,
        plan: MultiversePlan,
        previous: Results | None = None,
        executor: Executor | None = None,
        checkpoints: FilePath | None = None,
        raise_errors: bool = False,
    ) -> None:
        validate_executor(executor)
        self._plan, self._executor, self._raise_errors = plan, executor, raise_errors
        self._checkpoints = None if checkpoints is None else Checkpoints(checkpoints)
        reusable = previous.outcomes if previous is not None else {}
        self._outcomes = {job.key: outcome for job, outcome in reusable.items() if outcome.fit}
        self._jobs, self._exclusion_masks = plan.initial_jobs, plan.compute_exclusion_masks({})
        self._job_progress: dict[str, float] = {}
        self._reported_progress: dict[str, float] = {}
        self._reported_job_count, self._next_update_time = 0, 0.0
        self._stop_event = threading.Event()

    def cancel(self) -> None:
        """Make `execute_plan` return the finished fits at once. Any thread may call it."""
        self._stop_event.set()

    def execute_plan(
        self,
        on_progress: Callable[[str, float], None] | None = None,
        on_results: Callable[[Results], None] | None = None,
    ) -> Results:
        """Run the jobs. A `KeyboardInterrupt` acts like `cancel`.

        Both callbacks are called in this thread.

        Args:
            on_progress: Takes a branch's name and its progress from 0 to 1.
            on_results: Takes the results of the finished branches whenever there are more, until
                all have finished. A slow callback is called less often.
        """
        prerequisites = self._plan.prerequisite_jobs
        try:
            self._run_jobs(prerequisites, lambda: False)
            if prerequisites and not self._stop_event.is_set():
                self._exclusion_masks = self._plan.compute_exclusion_masks(self._outcomes)
                self._jobs = self._plan.build_jobs(self._exclusion_masks)
            self._run_jobs(self._jobs, lambda: self._notify_callbacks(on_progress, on_results))
        except KeyboardInterrupt:
            pass
        finally:
            self._stop_event.set()
        return self._build_results(self._jobs)

    def _build_results(self, jobs: Sequence[Job]) -> Results:
        """If a universe excludes by `fit_p` and its prerequisite has not completed, mark its jobs
        as failed or cancelled, even when an outcome with the same key exists."""
        plan = self._plan
        overrides: dict[Universe, Outcome] = {}
        for job in plan.prerequisite_jobs:
            outcome = self._outcomes.get(job.key, CANCELLED_OUTCOME)
            if outcome.status in ("failed", "cancelled") or self._jobs is plan.initial_jobs:
                overrides[job.universe] = (
                    outcome if outcome.status == "failed" else CANCELLED_OUTCOME
                )
        outcomes = {
            job: overrides.get(job.universe) or self._outcomes.get(job.key, CANCELLED_OUTCOME)
            for job in jobs
        }
        return Results(plan.model, plan.data, plan.settings, outcomes, self._exclusion_masks)

    def _run_jobs(self, jobs: Sequence[Job], notify: Callable[[], bool]) -> None:
        """Block until each job has an outcome. `notify` returns whether a branch has finished."""
        pending = {job.key: job for job in jobs if job.key not in self._outcomes}
        if self._checkpoints:
            for key in list(pending):
                if outcome := self._checkpoints.read_outcome(key):
                    self._outcomes[key] = outcome
                    del pending[key]
        if not pending or self._stop_event.is_set():
            notify()
            return
        completed: SimpleQueue[tuple[Job, Outcome]] = SimpleQueue()
        scheduler = self._start_scheduler(list(pending.values()), completed)
        try:
            notify()
            while pending and not self._stop_event.is_set():
                # Drain the queue, so that a slow callback is not called once per job.
                with suppress(Empty):
                    self._record_outcome(pending, *completed.get(timeout=_POLL_SECONDS))
                    while True:
                        self._record_outcome(pending, *completed.get_nowait())
                if notify():
                    scheduler.start_extra_worker()
        finally:
            # Idle workers are joined, because they reference this run and its previous fits.
            scheduler.shutdown(wait=not pending)

    def _start_scheduler(
        self, jobs: Sequence[Job], completed: SimpleQueue[tuple[Job, Outcome]]
    ) -> ThreadScheduler | ExecutorScheduler:
        def on_complete(job: Job, outcome: Outcome) -> None:
            completed.put((job, outcome))

        if self._executor:
            return ExecutorScheduler(jobs, self._executor, on_complete, self._raise_errors)
        return ThreadScheduler(jobs, self._record_progress, on_complete, self._raise_errors)

    def _record_outcome(self, pending: dict[str, Job], job: Job, outcome: Outcome) -> None:
        if self._stop_event.is_set():
            return
        if outcome.exception is not None:
            raise outcome.exception
        if outcome.status == "failed":
            _logger.error("%s failed in %s:\n%s", job.branch.name, job.condition, outcome.traceback)
        self._outcomes[job.key] = outcome
        del pending[job.key]
        if self._checkpoints and outcome.fit:
            self._checkpoints.write_outcome(job.key, outcome)

    def _record_progress(self, job: Job, fraction: float) -> None:
        """Called by the workers. It raises `CancelledError` once the run has stopped."""
        if self._stop_event.is_set():
            raise CancelledError
        previous = self._job_progress.get(job.key, 0)
        self._job_progress[job.key] = max(previous, min(fraction, _MAX_UNFINISHED_PROGRESS))

    def _notify_callbacks(
        self,
        on_progress: Callable[[str, float], None] | None,
        on_results: Callable[[Results], None] | None,
    ) -> bool:
        """Call the callbacks with any changes, and return whether any branch has finished."""
        by_branch: dict[str, dict[str, float]] = {}
        for job in self._jobs:
            fraction = 1.0 if job.key in self._outcomes else self._job_progress.get(job.key, 0.0)
            by_branch.setdefault(job.branch.name, {})[job.key] = fraction
        progress = {name: sum(jobs.values()) / len(jobs) for name, jobs in by_branch.items()}
        reported, self._reported_progress = self._reported_progress, progress
        for name, fraction in progress.items():
            if on_progress and fraction != reported.get(name):
                on_progress(name, fraction)
        finished = [job for job in self._jobs if progress[job.branch.name] == 1]
        has_news = self._reported_job_count < len(finished) < len(self._jobs)
        start_time = monotonic()
        if on_results and has_news and start_time >= self._next_update_time:
            on_results(self._build_results(finished))
            self._reported_job_count = len(finished)
            delay = min(_THROTTLE_FACTOR * (monotonic() - start_time), _MAX_THROTTLE_SECONDS)
            self._next_update_time = monotonic() + delay
        return bool(finished)
