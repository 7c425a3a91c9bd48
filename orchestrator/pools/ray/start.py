"""`ray start`, for a node whose address is known: python -m THIS ADDRESS OPTIONS...

Even when told its address, Ray asks the kernel for the route to a public name server, for the text of two messages.
"""

import sys
from typing import Any

from pairsweep.workers.system.patches import patch

_AGENT = "--runtime_env_agent_command="
# The agent listens where it is told. With this, its log calls the node 127.0.0.1.
_WITHOUT_LOOKUP = "env RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 "


def main(address: str, *options: str) -> None:
    from ray._private import services
    from ray.scripts.scripts import cli

    start_process = services.start_ray_process

    def start(command: list[str], *args: Any, **kwargs: Any) -> Any:
        return start_process([word.replace(_AGENT, _AGENT + _WITHOUT_LOOKUP) for word in command], *args, **kwargs)

    patch(services, "start_ray_process", start)
    patch(services, "node_ip_address_from_perspective", lambda *_: address)
    cli(["start", f"--node-ip-address={address}", *options])


if __name__ == "__main__":
    main(*sys.argv[1:])
