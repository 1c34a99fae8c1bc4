"""In a network namespace of its own: run commands against two Ray nodes on loopback."""

import json
import subprocess
import sys

from ray.cluster_utils import Cluster

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
cluster = Cluster()
try:
    for _ in range(2):
        cluster.add_node(num_cpus=1, object_store_memory=100 << 20, include_dashboard=False)
    statuses = [
        subprocess.call([*command, "--ray", cluster.address]) for command in json.loads(sys.argv[1])
    ]
    print(f"{len(cluster.list_all_nodes())} nodes, statuses {statuses}")
finally:
    cluster.shutdown()
