"""`evaluate`: a data set, a drive, or a folder of drives."""

import shutil
from argparse import Namespace
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from pointsec_ros.cli.common import perceiver, portable
from pointsec_ros.cli.fleet import run_fleet
from pointsec_ros.clouds.sources import recordings_in
from pointsec_ros.clouds.staging import refuse_existing
from pointsec_ros.errors import PointSecError
from pointsec_ros.recordings.losses import IncompleteError

_SET_MARKS = (
    "objects.npz",
    "sweeps",
    "sequences",
    "synsetoffset2category.txt",
    "*/test/*.off",
    "test_objectdataset*.h5",
)


def evaluate(options: Namespace) -> None:
    source = options.data
    if _is_data_set(source):
        if options.detector:
            raise PointSecError(f"--detector needs a drive, and {source} is a data set")
        from pointsec_ros.cli.data_sets import evaluate_data_set

        return evaluate_data_set(options)
    if options.victim:
        raise PointSecError(f"--victim needs a data set of shapes, which {source} is not")
    if (fleet := recordings_in(source)) or options.ray:
        if options.labels or options.json:
            raise PointSecError("--labels and --json are for one drive, without --ray")
        outputs = {
            path: options.out / f"{name}.html"
            for name, path in (fleet or {source.name: source}).items()
        }
        run_fleet(
            f"{__name__}:report_drive", portable(options), outputs, options.ray, options.device
        )
        print(f"reports in {options.out}")
        return None
    output = options.out / f"{source.resolve().name}.html"
    for path in (output, output.with_suffix(".json")):
        refuse_existing(path)
    print(
        report_drive(options, source, output),
        f"report in {output}, figures in {output.with_suffix('.json')}",
        sep="\n",
    )
    if options.json:
        shutil.copy(output.with_suffix(".json"), options.json)  # with its mode: the owner's only
    return None


def report_drive(options: Namespace, source: Path, output: Path) -> str:
    from pointsec_ros.offline.evaluation.drive.detector import Detector
    from pointsec_ros.offline.evaluation.drive.report import Drive, measure_drive
    from pointsec_ros.offline.evaluation.drive.versions import Attack

    path = source / "velodyne" if (source / "velodyne").is_dir() else source
    attack, detector = Attack(options.kind, options.budget), options.detector
    detector = detector and Detector(detector)
    drive = Drive(path, attack, options.topic, options.labels, options.sweeps, detector)
    report = measure_drive(perceiver(options), drive)
    report.write(output)
    if report.damage:
        raise IncompleteError(f"{output} covers only what could be read: {report.damage}")
    return str(report)


def _is_data_set(path: Path) -> bool:
    if path.suffix == ".npz" and is_zipfile(path):
        with ZipFile(path) as file:
            return "class_names.npy" in file.namelist()
    return path.is_dir() and any(any(path.glob(mark)) for mark in _SET_MARKS)
