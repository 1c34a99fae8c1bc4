"""The launch files under the real `ros2 launch`, which the pip wheels of ROS do not have."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.nodes.conftest import DEFAULTS, WAIT, network, overheard

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="needs a sourced ROS 2")
LAUNCH = ["ros2", "launch", "pointsec_ros"]
DRIVER = """
import pathlib, sys, time, rclpy, sensor_msgs.msg
rclpy.init()
points = rclpy.create_node("driver").create_publisher(sensor_msgs.msg.PointCloud2, "/points", 5)
while rclpy.ok():
    points.publish(pathlib.Path(sys.argv[1]).read_bytes())
    time.sleep(0.25)
"""
DRIVER_LAUNCH = """
from launch import LaunchDescription, actions, substitutions

def generate_launch_description():
    command = [{python!r}, {script!r}, substitutions.LaunchConfiguration("cloud")]
    return LaunchDescription([actions.ExecuteProcess(cmd=command)])
"""


def test_the_readmes_vehicle_example_on_three_hosts(stack, keys, sweeps, tmp_path):
    vehicle, reader, stranger = network(stack, 3)
    (cloud := tmp_path / "a cloud").write_bytes(sweeps[0].to_wire())
    (script := tmp_path / "driver.py").write_text(DRIVER)
    (driver := tmp_path / "driver.launch.py").write_text(
        DRIVER_LAUNCH.format(python=sys.executable, script=str(script))
    )

    def launch(host, name, *arguments):
        log = tmp_path / f"{name}.log"
        process = subprocess.Popen(
            [*host, *LAUNCH, f"{name}.launch.py", *arguments],
            env=DEFAULTS | {"ROS_HOME": str(tmp_path), "PYTHONUNBUFFERED": "1"},
            cwd=tmp_path,
            stdout=stack.enter_context(log.open("w")),
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        stack.callback(lambda: print(log.read_text()))
        stack.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        return process, log

    def wait_for(log, text):
        deadline = time.monotonic() + 10 * WAIT
        while text not in log.read_text():
            assert time.monotonic() < deadline
            time.sleep(0.2)

    with_driver = f"driver:={driver} 'cloud:={cloud}'"
    car, car_log = launch(
        vehicle, "vehicle", f"keys:={keys}/vehicle", "topic:=/points", with_driver
    )
    _, office_log = launch(reader, "trusted", f"keys:={keys}/reader")
    wait_for(office_log, "signs /pointsec/protected")
    public = [f"/pointsec/{name}" for name in ("protected", "latent", "classes", "totals")]
    restored = ["/pointsec/restored", "/pointsec/objects"]
    clear = ["/points", *restored]
    assert overheard(stranger, public, clear) == set(public)
    assert overheard(reader, public + restored, clear) == set(public + restored)
    assert "ERROR" not in car_log.read_text() + office_log.read_text()
    os.killpg(car.pid, signal.SIGINT)  # as Ctrl-C does
    assert car.wait(WAIT) == 0
    wait_for(office_log, "has ended its session")


def test_show_args_gives_the_real_defaults(tmp_path):
    shown = subprocess.check_output([*LAUNCH, "vehicle.launch.py", "-s"], text=True, cwd=tmp_path)
    assert "(default: 'class')" in shown
    assert "(default: 'points')" in shown


def test_a_config_wins_over_the_shown_defaults(tmp_path):
    (config := tmp_path / "config.yaml").write_text("/**: {ros__parameters: {disclose: odd}}")
    command = [*LAUNCH, "vehicle.launch.py", f"config:={config}"]
    environment = os.environ | {"ROS_HOME": str(tmp_path)}
    said = subprocess.check_output(command, text=True, cwd=tmp_path, env=environment, timeout=WAIT)
    assert "parameter disclose:=odd" in said
