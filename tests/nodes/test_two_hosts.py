"""Two network namespaces on one switch, and nothing else."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.nodes.dds.confinement import ALLOW_CLEAR
from pointsec_ros.nodes.dds.transport import ENOUGH_UDP_BUFFER, largest_udp_buffer
from pointsec_ros.nodes.tools.processes import NodeProcess
from pointsec_ros.offline.simulator.drives import drive
from tests.nodes.conftest import ADDRESSES, DEFAULTS, WAIT, overheard

POINTSEC = Path(sys.executable).with_name("pointsec")


@pytest.fixture
def play(stack, sweeps, tmp_path):
    sweeps[0].data.reshape(-1, 16)[::10].tofile(tmp_path / "sweep.bin")

    def start(host, topic, environment):
        command = [
            *host,
            POINTSEC,
            "play",
            tmp_path / "sweep.bin",
            "--to",
            topic,
            "--loop",
            "--speed",
            "0.4",
        ]
        player = stack.enter_context(subprocess.Popen(command, env=environment))
        stack.callback(player.terminate)
        return player

    return start


@pytest.mark.parametrize(
    "habits",
    [{}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ";".join(ADDRESSES)}],
    ids=["defaults", "static peers"],
)
def test_the_second_host_gets_the_public_topics_and_no_clear_point(
    stack, hosts, play, keys, tmp_path, habits
):
    first, second = hosts
    usual = DEFAULTS | habits | {"ROS_HOME": str(tmp_path)}
    reading = {"keys": keys / "reader", "topic": "/car/pointsec/protected"}
    nodes = [
        NodeProcess("protect_node", "/car", {"keys": keys / "vehicle"}, usual, first),
        NodeProcess("purify_node", "/car", {}, usual, first),
        NodeProcess("decrypt_node", "/car", reading, usual, first),
        NodeProcess("decrypt_node", "/office", reading, usual, second),
    ]
    for node in [stack.enter_context(node) for node in nodes]:
        node.wait_for("ready")
    forger = play(second, "/car/points", usual | {ALLOW_CLEAR: "1"})
    nodes[0].wait_for("Its only publisher is on another host", WAIT)
    nodes[1].wait_for("no input on", WAIT)
    assert not any("signs" in line for node in nodes for line in node.log)
    forger.terminate()
    forger.wait(WAIT)
    play(first, "/car/points", usual)
    play(first, "/control/points", usual | {ALLOW_CLEAR: "1"})

    public = [f"/car/pointsec/{name}" for name in ("protected", "latent", "classes", "totals")]
    clear = [
        "/car/points",
        *(f"/car/pointsec/{name}" for name in ("purified", "restored", "objects")),
    ]

    at_home = [*public, *clear, "/control/points"]
    assert overheard(first, at_home, clear) == set(at_home)
    abroad = [*public, "/control/points", "/office/pointsec/restored", "/office/pointsec/objects"]
    assert overheard(second, abroad, clear) == set(abroad)
    assert not any("ERROR" in line for node in nodes for line in node.log)


def test_a_driver_on_another_host_is_heard_on_request(stack, hosts, play, keys, tmp_path):
    usual = DEFAULTS | {"ROS_HOME": str(tmp_path)}
    parameters = {"keys": keys / "vehicle", "remote_driver": True}
    stack.enter_context(NodeProcess("protect_node", "/", parameters, usual, hosts[0]))
    reader = NodeProcess("decrypt_node", "/", {"keys": keys / "reader"}, usual, hosts[1])
    play(hosts[1], "/points", usual | {ALLOW_CLEAR: "1"})
    stack.enter_context(reader).wait_for("signs /pointsec/protected")


def test_the_kernel_drops_what_other_hosts_send_to_a_confined_socket(hosts):
    listen = (
        "import socket; from pointsec_ros.nodes.dds.socket_filter import ignore_other_hosts;"
        "s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('', 7410)); s.settimeout(30);"
        "ignore_other_hosts(); print(flush=True); print(s.recv(9).decode())"
    )
    send = (
        "import socket, sys; socket.socket(type=socket.SOCK_DGRAM)"
        f".sendto(sys.argv[1].encode(), ({ADDRESSES[0]!r}, 7410))"
    )
    command = [*hosts[0], sys.executable, "-c", listen]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as listener:
        listener.stdout.readline()
        for host, text in ((hosts[1], "stranger"), (hosts[0], "own")):
            subprocess.run([*host, sys.executable, "-c", send, text], check=True)
        assert listener.stdout.read() == "own\n"


def test_doctor_tells_a_leaking_driver_from_a_confined_one(hosts, play, keys):
    play(hosts[0], "/confined", DEFAULTS)
    play(hosts[0], "/leaking", DEFAULTS | {ALLOW_CLEAR: "1"})
    command = [*hosts[0], POINTSEC, "doctor", "--keys", keys / "vehicle"]
    done = subprocess.run(command, env=DEFAULTS, capture_output=True, text=True)
    assert done.returncode == 1
    assert "ok      /confined stays on this host" in done.stdout
    assert "PROBLEM /leaking can be heard from the network" in done.stdout
    assert "ok      /leaking is reliable" in done.stdout
    assert "move it off the vehicle" in done.stdout


@pytest.mark.parametrize("megabytes", [2, 6])
def test_a_best_effort_driver_on_default_settings(megabytes, stack, hosts, keys, tmp_path):
    if largest_udp_buffer() < ENOUGH_UDP_BUFFER:
        pytest.skip("needs a larger net.core.rmem_max")
    xyz = np.resize(next(drive(1)).xyz, (megabytes * 10**6 // 12, 3))
    (tmp_path / "cloud").write_bytes(Cloud.from_xyz(Header(), xyz).to_wire())
    node = NodeProcess("protect_node", "/", {"keys": keys / "vehicle"}, DEFAULTS, hosts[0])
    stack.enter_context(node).wait_for("ready")
    command = [*hosts[0], sys.executable, Path(__file__).with_name("driver.py"), tmp_path / "cloud"]
    answered = int(subprocess.check_output(command, env=DEFAULTS))
    node.wait_for("the driver is exposed: /points can be heard from the network", WAIT)
    if len(xyz) * 12 < largest_udp_buffer():
        assert answered == 10
    elif answered < 10:
        node.wait_for("lost in transport: run 'sysctl", 10)


def test_a_profile_that_does_not_load_stops_the_node(hosts, tmp_path):
    (tmp_path / "host_only.xml").write_text("damaged")
    code = (
        "import sys, pathlib; from pointsec_ros.nodes import start;"
        "from pointsec_ros.nodes.dds import transport;"
        "transport.PROFILES = pathlib.Path(sys.argv[1]); sys.exit(start.main('purify_node'))"
    )
    command = [*hosts[0], sys.executable, "-c", code, tmp_path]
    done = subprocess.run(command, env=DEFAULTS, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "did not take effect" in done.stderr
