"""Run one job for each recording, on this host's cores or on a Ray cluster."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from pkgutil import resolve_name
from queue import SimpleQueue

from tqdm import tqdm

from pointsec_ros.compute.threads import limit_threads
from pointsec_ros.errors import PointSecError

Outcomes = Iterator[tuple[Path, str]]  # each input, and what went wrong with it, if anything
_TRIES, _KILLED = 2, "its worker was killed, twice"
_log = logging.getLogger(__name__)


def run_fleet(
    job: str, options: object, outputs: Mapping[Path, Path], ray_address: str | None
) -> None:
    """`job` names a function of the options, an input, and an output that it stages."""
    pending = {
        source.absolute(): output.absolute()
        for source, output in outputs.items()
        if not output.exists()
    }
    if done := len(outputs) - len(pending):
        _log.info("%d of %d recordings are done already", done, len(outputs))
    if not pending:
        return
    outcomes = (
        _on_ray(job, options, pending, ray_address)
        if ray_address
        else _on_cores(job, options, pending)
    )
    failed = 0
    for source, problem in tqdm(outcomes, total=len(pending), unit=" recordings", disable=None):
        if problem:
            failed += 1
            _log.error("%s failed: %s", source, problem)
    if failed:
        raise PointSecError(
            f"{failed} of {len(outputs)} recordings failed; a rerun tries only those"
        )


def _attempt(job: str, options: object, source: Path, output: Path, threads: int) -> str:
    limit_threads(threads)
    logging.basicConfig(format="pointsec: %(message)s")
    try:
        resolve_name(job)(options, source, output)
    except (PointSecError, OSError) as error:
        return str(error)
    except Exception as error:
        return f"an unexpected {type(error).__name__}"
    return ""


def _on_cores(job: str, options: object, pending: Mapping[Path, Path]) -> Outcomes:
    """A pool for each worker, since one death breaks a whole pool."""
    cores = len(os.sched_getaffinity(0))
    count, idle = min(cores, len(pending)), SimpleQueue[ProcessPoolExecutor]()
    stopping = False

    def new_worker() -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(1, context, signal.signal, (signal.SIGINT, signal.SIG_IGN))

    def run(source: Path) -> tuple[Path, str]:
        worker = idle.get()
        try:
            for _ in range(_TRIES):
                try:
                    if not stopping:
                        return source, worker.submit(
                            _attempt, job, options, source, pending[source], cores // count
                        ).result()
                except BrokenProcessPool:
                    worker = new_worker()
            return source, _KILLED
        finally:
            idle.put(worker)

    for _ in range(count):
        idle.put(new_worker())
    with ThreadPoolExecutor(count) as threads:
        try:
            yield from (
                future.result()
                for future in as_completed([threads.submit(run, source) for source in pending])
            )
        except BaseException:
            stopping = True
            for child in multiprocessing.active_children():
                child.kill()
            raise
    for _ in range(count):
        idle.get().shutdown()


def _on_ray(job: str, options: object, pending: Mapping[Path, Path], address: str) -> Outcomes:
    """Every node needs PointSec, and must see the same files at the same paths."""
    try:
        import ray
    except ModuleNotFoundError:
        raise PointSecError("--ray needs the package's [ray] extra") from None
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise PointSecError(f"no Ray cluster answers at {address}: {error}") from None
    try:
        remote = ray.remote(num_cpus=1, max_retries=_TRIES - 1)(_attempt)
        running = {
            remote.remote(job, options, source, output, 1): source
            for source, output in pending.items()
        }
        while running:
            (finished,), _ = ray.wait(list(running))
            try:
                problem = ray.get(finished)
            except ray.exceptions.RayError as error:
                problem = f"its worker was lost ({type(error).__name__})"
            yield running.pop(finished), problem
    finally:
        ray.shutdown()
