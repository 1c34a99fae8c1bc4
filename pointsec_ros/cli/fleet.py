"""Run one job for each recording, on this host's cores or GPUs, or on a Ray cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from queue import SimpleQueue

from tqdm import tqdm

from pointsec_ros.clouds.folders import files_under, loose_files, recordings_in
from pointsec_ros.compute.allocator import keep_freed_memory
from pointsec_ros.compute.threads import limit_threads
from pointsec_ros.errors import PointSecError
from pointsec_ros.recordings.losses import IncompleteError

Outcomes = Iterator[tuple[Path, str]]  # each input, and what went wrong with it, if anything
_TRIES, _KILLED = 2, "its worker was killed, twice"
_VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_log = logging.getLogger(__name__)


def run_fleet(
    job: str,
    options: object,
    outputs: Mapping[Path, Path],
    ray_address: str | None,
    device: str | None = None,
) -> None:
    """`job` names a function of the options, an input, and an output that it stages.

    The job runs on the options' device, unless another is given.
    """
    device = device or vars(options)["device"]
    paths = {source.absolute(): output.absolute() for source, output in outputs.items()}
    pending = {source: output for source, output in paths.items() if not output.exists()}
    failed = 0

    def note(source: Path, problem: str) -> None:
        nonlocal failed
        if problem:
            failed += 1
            _log.error("%s failed: %s", source, problem)

    for source in (source for source in paths if source not in pending):
        note(source, _doubt_about(source, paths[source]))
    if done := len(paths) - len(pending) - failed:
        _log.info("%d of %d recordings are done already", done, len(paths))
    if pending:
        outcomes = (
            _on_ray(job, options, pending, device, ray_address)
            if ray_address
            else _on_this_host(job, options, pending, device)
        )
        for outcome in tqdm(outcomes, total=len(pending), unit=" recordings", disable=None):
            note(*outcome)
    if failed:
        raise PointSecError(f"{failed} of {len(paths)} recordings failed; a rerun tries only those")


def _incomplete_mark(output: Path) -> Path:
    return output.with_name(f".{output.name}.incomplete")


def _doubt_about(source: Path, output: Path) -> str:
    """Why an output from an earlier run may not hold all of its input."""
    remedy = f"move {output} away to make it again"
    if _incomplete_mark(output).exists():
        return f"an earlier run could not read all of it: {remedy}"
    files = [source]
    if source.is_dir():
        files = loose_files(source) if recordings_in(source) else list(files_under(source))
    made = output.stat().st_ctime_ns  # unlike the time of modification, a copy cannot keep it
    if any(path.exists() and path.stat().st_ctime_ns > made for path in files):
        return f"it has changed since an earlier run: {remedy}"
    return ""


def _attempt(job: str, options: object, source: Path, output: Path, threads: int) -> str:
    limit_threads(threads)
    keep_freed_memory()
    logging.basicConfig(format="pointsec: %(message)s")
    try:
        _incomplete_mark(output).unlink(missing_ok=True)
        resolve_name(job)(options, source, output)
    except IncompleteError as error:
        _incomplete_mark(output).touch()
        return str(error)
    except (PointSecError, OSError) as error:
        return str(error)
    except MemoryError:
        return "out of memory"
    except Exception as error:
        return f"an unexpected {type(error).__name__}"
    return ""


def _gpus_for(device: str) -> list[str | None]:
    """What each worker may see. A context takes hundreds of megabytes, so a GPU gets only one."""
    if device.startswith("cuda:"):
        return [None]
    if device == "cpu" or not find_spec("cupy"):
        return []
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get(_VISIBLE_GPUS, ",".join(map(str, range(count))))
    return [*visible.split(",")[:count]]


def _start_worker(gpu: str | None) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    if gpu is not None:
        os.environ[_VISIBLE_GPUS] = gpu


def _on_this_host(job: str, options: object, pending: Mapping[Path, Path], device: str) -> Outcomes:
    """A pool for each worker, since one death breaks a whole pool."""
    cores = len(os.sched_getaffinity(0))
    places = (_gpus_for(device) or [None] * cores)[: len(pending)]
    threads_each = max(cores // len(places), 1)
    idle = SimpleQueue[tuple[str | None, ProcessPoolExecutor]]()
    stopping = False

    def new_worker(gpu: str | None) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker, (gpu,))

    def run(source: Path) -> tuple[Path, str]:
        gpu, worker = idle.get()
        try:
            for _ in range(_TRIES):
                try:
                    if not stopping:
                        return source, worker.submit(
                            _attempt, job, options, source, pending[source], threads_each
                        ).result()
                except BrokenProcessPool:
                    worker = new_worker(gpu)
            return source, _KILLED
        finally:
            idle.put((gpu, worker))

    for gpu in places:
        idle.put((gpu, new_worker(gpu)))
    with ThreadPoolExecutor(len(places)) as threads:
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
    for _ in places:
        idle.get()[1].shutdown()


def _on_ray(
    job: str, options: object, pending: Mapping[Path, Path], device: str, address: str
) -> Outcomes:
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
        gpus = int(device != "cpu" and "GPU" in ray.cluster_resources())
        if device.startswith("cuda") and not gpus:
            raise PointSecError(f"the Ray cluster at {address} has no GPU")
        # Left to itself, Ray would start a new process and a new context for each recording.
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_calls=0, max_retries=_TRIES - 1)(
            _attempt
        )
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
