"""Protected messages in; the original sweep and its purified objects out, on this host only."""

import os
from pathlib import Path
from urllib.parse import quote

from pointsec_ros import topics
from pointsec_ros.clouds.messages import POINT_CLOUD
from pointsec_ros.errors import RefusedError
from pointsec_ros.nodes.ingress import Ingress
from pointsec_ros.nodes.settings import DecryptSettings
from pointsec_ros.nodes.stage import stage
from pointsec_ros.nodes.transport import stay_on_host
from pointsec_ros.restoration import Restoration
from pointsec_ros.seal.keys import ReaderKeys
from pointsec_ros.seal.replay import ReplayGuard
from pointsec_ros.topics import Publication


def main() -> None:
    unconfined = dict(os.environ)
    stay_on_host()
    with stage("decrypt_node", DecryptSettings) as this:
        settings = this.settings
        keys = ReaderKeys.load(settings.keys)  # before Torch, so that a mistake shows at once
        from pointsec_ros.devices import choose_device
        from pointsec_ros.latent.objects import warm_up

        device = choose_device(settings.device)
        warm_up(device)
        state = _state_file(f"{this.node.get_fully_qualified_name()} {this.input}")
        guard = None if settings.allow_replay else ReplayGuard(state, settings.max_age)

        def decrypt(wire: bytes) -> Publication:
            message = Restoration(keys, wire)
            original = message.original()
            if original.topic.type != POINT_CLOUD or not message.has_objects:
                raise RefusedError("the message holds no sweep")
            if guard:
                guard.admit(message.origin)
            return {
                topics.RESTORED: original.wire,
                topics.OBJECTS: message.objects(device).to_wire(),
            }

        with Ingress(this.input, unconfined, this.mailbox.put) as ingress:
            this.serve(decrypt, [topics.RESTORED, topics.OBJECTS], ingress.start)


def _state_file(owner: str) -> Path:
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return home / "pointsec" / f"{quote(owner, safe='')}.json"
