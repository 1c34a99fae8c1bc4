"""`view`."""

import os
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from pointsec_ros.arrays import Floats
from pointsec_ros.cli.common import perceiver_for, sweep_topic
from pointsec_ros.clouds.boxes import boxes_of, class_colours
from pointsec_ros.clouds.cloud import usable_points
from pointsec_ros.clouds.records import Record
from pointsec_ros.clouds.sources import Setbacks, open_recording
from pointsec_ros.clouds.staging import staged
from pointsec_ros.errors import PointSecError

_GREY, _GROUND = (0.5, 0.5, 0.5), (0.8, 0.8, 0.8)


def view(options: Namespace) -> None:
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise PointSecError("there is no display: 'pointsec evaluate' draws top views without one")
    try:
        import open3d
    except ModuleNotFoundError:
        raise PointSecError("view needs Open3D: install the package's [view] extra") from None
    scenes, window = _scenes(open3d, options), open3d.visualization.VisualizerWithKeyCallback()
    first = next(scenes)
    if not window.create_window("PointSec: N for the next sweep, Q to quit", 1280, 800):
        raise PointSecError("Open3D cannot open a window on this display")

    def show(shapes: list[Any], *, fit: bool = False) -> bool:
        if shapes:
            window.clear_geometries()
        for index, shape in enumerate(shapes):
            window.add_geometry(shape, reset_bounding_box=fit and not index)
        return True  # asks for a redraw

    show(first, fit=True)
    window.get_render_option().point_size = 2
    camera = window.get_view_control()
    camera.set_lookat(np.median(first[0].points, 0))
    camera.set_front((-0.8, 0, 0.6))
    camera.set_up((0, 0, 1))
    camera.set_zoom(0.15)
    if options.picture:
        with staged(options.picture) as draft:
            window.capture_screen_image(draft, do_render=True)
    else:
        window.register_key_callback(ord("N"), lambda _: show(next(scenes, [])))
        window.run()
    window.destroy_window()


def _scenes(open3d: Any, options: Namespace) -> Iterator[list[Any]]:
    with open_recording(options.input) as recording:
        name, perceive = sweep_topic(recording, options.topic), perceiver_for(options, recording)
        classes = perceive.model.classes
        colours = dict(zip(classes, class_colours(classes), strict=True))

        def shapes(record: Record) -> list[Any]:
            cloud = record.cloud()
            scene, xyz = perceive(cloud), cloud.coordinates(np.float64)
            paints: Floats = np.array([*(colours[label] for label in scene.labels), _GREY])[
                scene.point_object
            ]
            paints[scene.is_ground], usable = _GROUND, usable_points(xyz)
            found = [open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz[usable]))]
            found[0].colors = open3d.utility.Vector3dVector(paints[usable])
            for box in boxes_of(scene.labels, scene.objects):
                turn = open3d.geometry.get_rotation_matrix_from_xyz((0, 0, box.yaw))
                found.append(open3d.geometry.OrientedBoundingBox(box.centre, turn, box.size))
                found[-1].color = colours[box.label]
            return found if usable.any() else []

        yield from filter(None, Setbacks(recording.name).past(recording.read([name]), shapes))
