"""`pointsec confine`, and its Cyclone DDS profile under Cyclone's own ddsperf."""

import re
import shutil
import subprocess
import sys

import pytest

from pointsec_ros.nodes.dds.confinement import HOST_ONLY, PROFILE_VARIABLES, PROFILES
from tests.nodes.conftest import ADDRESSES, DEFAULTS, WAIT

STATIC_PEER = (
    "<Discovery><ParticipantIndex>auto</ParticipantIndex>"
    f'<Peers><Peer Address="{ADDRESSES[0]}"/></Peers></Discovery>'
)
ON_LOOPBACK = (  # as Autoware sets it
    '<General><Interfaces><NetworkInterface name="lo" multicast="true"/></Interfaces></General>'
)


def test_it_becomes_the_command_and_beats_the_users_own_settings(command):
    habits = {"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml", "ROS_DISCOVERY_SERVER": "127.0.0.1"}
    script = 'echo "$FASTDDS_DEFAULT_PROFILES_FILE,$ROS_DISCOVERY_SERVER,$0,$*"; exit 7'
    arguments = [command, "confine", "sh", "-c", script, "--up", "-z", "--", "-h"]
    done = subprocess.run(arguments, env=DEFAULTS | habits, capture_output=True, text=True)
    profile = HOST_ONLY["FASTRTPS_DEFAULT_PROFILES_FILE"]
    assert (done.returncode, done.stdout) == (7, f"{profile},,--up,-z -- -h\n")


def test_it_refuses_a_middleware_that_it_cannot_confine(run, monkeypatch, capsys):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_zenoh_cpp")
    assert run("confine", "no such program") == 1
    assert "under rmw_zenoh_cpp" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("ddsperf"), reason="needs cyclonedds-tools")
def test_cyclone_stays_on_the_host(stack, hosts, command):
    def start(host, settings, *arguments, domain):
        prefix = [command, "confine"] if settings is None else []
        process = subprocess.Popen(
            [*host, *prefix, "stdbuf", "-oL", "ddsperf", f"-i{domain}", f"-D{WAIT}", *arguments],
            env=DEFAULTS | {"CYCLONEDDS_URI": settings or ""},
            stdout=subprocess.PIPE,
            text=True,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        assert any("new (self)" in line for line in process.stdout)  # it may name a peer first
        return process

    def hears(process):
        return any(re.search("total [1-9]", line) for line in process.stdout)

    home, abroad = hosts
    driver = start(home, None, "pub", "20Hz", "size", "100k", domain=1)
    stranger = start(abroad, STATIC_PEER, "sub", domain=1)
    forger = start(abroad, STATIC_PEER, "pub", "20Hz", domain=2)
    listener = start(home, None, "sub", domain=2)
    assert hears(start(home, None, "sub", domain=1))
    assert hears(start(home, ON_LOOPBACK, "sub", domain=1))
    assert hears(start(home, "", "sub", domain=2))
    check = "import psutil, sys; from pointsec_ros.nodes.dds.exposure import sends_to_network;"
    check += "print(sends_to_network(psutil.Process(int(sys.argv[1]))))"
    for host, process, exposed in ((home, driver, b"False"), (abroad, forger, b"True")):
        said = subprocess.check_output([*host, sys.executable, "-c", check, str(process.pid)])
        assert said.strip() == exposed
    for process in (stranger, listener):
        process.terminate()
        assert not hears(process)


def test_fast_dds_stays_on_the_host_despite_the_users_own_profile(hosts, command):
    check = (
        "import rclpy; from pointsec_ros.nodes.dds.exposure import this_process_is_exposed as test;"
        "rclpy.init(); node = rclpy.create_node('driver');"
        "print(test('fastdds', node.context.get_domain_id()))"
    )
    own = DEFAULTS | dict.fromkeys(PROFILE_VARIABLES, str(PROFILES / "network.xml"))
    for prefix, exposed in (([], "True"), ([command, "confine"], "False")):
        said = subprocess.check_output([*hosts[0], *prefix, sys.executable, "-c", check], env=own)
        assert said.decode().split()[-1] == exposed
