"""Why an input is silent or exposed, and the remedy: the same words for the nodes and `doctor`."""

from collections.abc import Sequence
from dataclasses import dataclass

from pointsec_ros.clouds.cloud_types import is_cloud_type
from pointsec_ros.nodes.dds.confinement import DISCOVERY_SERVER
from pointsec_ros.nodes.dds.exposure import FAST_DDS, is_exposed, this_process_is_exposed
from pointsec_ros.nodes.dds.survey import Source, Survey
from pointsec_ros.nodes.dds.transport import STARTING_ENVIRONMENT, middleware

CONFINE = "start the driver with 'pointsec confine COMMAND', or with vehicle.launch.py's driver:="
_ENLARGE_BUFFERS = "run 'sysctl -w net.core.rmem_max=16777216' and restart"


@dataclass(frozen=True)
class Diagnosis:
    topic: str
    kinds: Sequence[str]  # that the listener can read
    domain: int
    heard: Survey  # by the listener
    host_only: bool  # whether the listener is confined
    outside: Survey  # by a process that faces the network, where there is one

    @property
    def loss_remedy(self) -> str:
        return f"{_ENLARGE_BUFFERS}, or {CONFINE}" if self.host_only else _ENLARGE_BUFFERS

    def why_silent(self) -> str:
        if any(source.kind in self.kinds for source in self.heard.sources):
            return (
                "It has a publisher. If that is sending, all is lost in transport: "
                + self.loss_remedy
            )
        sources = [*self.heard.sources, *self.outside.sources]
        if any(source.kind in self.kinds for source in sources):
            return (
                f"Its only publisher is on another host, or beyond the host-only transport. "
                f"On this host, {CONFINE}. If it must run elsewhere, set remote_driver:=true, and "
                "any host can then have its clouds signed"
            )
        if sources:
            return _wrong_type(sources[0].kind, self.kinds[0])
        if self.host_only and STARTING_ENVIRONMENT.get(DISCOVERY_SERVER):
            return (
                f"{DISCOVERY_SERVER} is set, and a program that uses the server cannot be heard on "
                f"the host-only transport: {CONFINE}"
            )
        if not is_cloud_type(self.kinds[0]):
            return f"Topics of its type: {', '.join(self.heard.alternatives) or 'none'}"
        return f"Cloud topics: {', '.join(self.cloud_topics()) or 'none'}"

    def cloud_topics(self) -> list[str]:
        """Other than PointSec's own."""
        names = {*self.heard.alternatives, *self.outside.alternatives}
        return sorted(name for name in names if "/pointsec/" not in name)

    def exposure(self, source: Source) -> bool | None:
        """Of a publisher that the listener hears. None if there is no telling."""
        if (guid := bytes.fromhex(source.guid)).startswith(FAST_DDS):
            return is_exposed(guid, self.domain)
        # Under Cyclone DDS, only a publisher that uses the network is found from the network.
        return source in self.outside.sources and this_process_is_exposed(middleware(), self.domain)


def _wrong_type(found: str, wanted: str) -> str:
    remedy = (
        f"source the workspace that has {found.partition('/')[0]} before you start"
        if is_cloud_type(found) and is_cloud_type(wanted)
        else "choose the right topic"
    )
    return f"Its publisher has the wrong type, {found} and not {wanted}: {remedy}"
