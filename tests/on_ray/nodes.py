"""Two Ray nodes of one core each, on this machine.

Ray asks the clouds' metadata addresses whatever it is told, so it starts only in the namespace of tools/interop.py.
"""

import os
import socket
from contextlib import contextmanager

NODE = {"num_cpus": 1, "object_store_memory": 200 << 20, "node_ip_address": "127.0.0.1", "include_dashboard": False}


@contextmanager
def two_nodes(home):
    """Each node has a resource of its own, `first` or `second`. Ray keeps its token and its logs under `home`."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] or "SERVER_NAMESPACE" not in os.environ:
        raise RuntimeError("Ray needs a network namespace of its own: run this through  tools/interop.py --ray")
    os.environ.update(HOME=str(home), RAY_TMPDIR=str(home))
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        for name in ("first", "second"):
            cluster.add_node(resources={name: 1}, **NODE)
        yield cluster
    finally:
        cluster.shutdown()
