"""Connecting to a cluster that is already running. This never starts a Ray, and never writes a token."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from pairsweep.orchestrator.errors import BadInput
from pairsweep.orchestrator.pools.address import on_launched_head
from pairsweep.orchestrator.pools.ray.pool import silence_ray
from pairsweep.orchestrator.pools.ray.signals import shielding_ray

_CONNECT_SECONDS = 5


@contextmanager
def connected(address: str) -> Iterator[None]:
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield  # the caller's own connection
        return
    _knock(address)
    token_given = os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")
    if token_given or (on_launched_head() and (Path.home() / ".ray/auth_token").is_file()):
        os.environ.setdefault("RAY_AUTH_MODE", "token")
    # Under `uv run`, Ray would upload the working directory with its secrets.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "2")
    # Ray 2.55 warns a driver that lacks this.
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    import ray

    silence_ray()
    try:
        try:
            with shielding_ray():
                ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except ray.exceptions.AuthenticationError:
            raise BadInput(
                f"the Ray cluster at {address} wants a token, and this one is wrong or missing. "
                "Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH to the cluster's."
            ) from None
        except (ConnectionError, RuntimeError, ValueError) as error:
            if "Version mismatch" in str(error):
                raise BadInput(
                    f"the Ray cluster at {address} has another Ray or Python than this pairsweep. Install pairsweep "
                    f"into the environment that started the cluster.\n{error}"
                ) from None
            raise BadInput(
                f"cannot join the Ray cluster at {address}: {error.__cause__ or error}\n"
                "Give the port of `ray start --head`, and run this on one of the cluster's nodes."
            ) from None
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray takes minutes to give up on either of these."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise BadInput(
            f"cannot reach a Ray cluster at {address}: {getattr(error, 'strerror', None) or error}. "
            "Check the address, or give --ray local."
        ) from None
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise BadInput(
            f"this machine is not a node of the Ray cluster at {address}. Run this on its head, "
            f"or join first: ray start --address={address} --num-cpus=0"
        )
