"""Which releases of Ray pairsweep runs on."""

from importlib.util import find_spec

from pairsweep.orchestrator.errors import BadInput

# `.ci/install` checks under strace that a private Ray of the oldest and of the newest stays on loopback.
# Ray 2.53 listens on every interface whatever its settings.
OLDEST = (2, 55)
NEWEST = (2, 61)


def has_ray() -> bool:
    return find_spec("ray") is not None


def require_tested_ray() -> None:
    """Refuse a Ray that is missing, or whose settings for staying on loopback were never checked."""
    from importlib.metadata import version

    wanted = f"Ray {OLDEST[0]}.{OLDEST[1]} to {NEWEST[0]}.{NEWEST[1]}"
    if not has_ray():
        raise BadInput(f"Ray is not installed. Install {wanted} where it has a wheel, or give --no-ray.")
    installed = version("ray")
    if not OLDEST <= tuple(map(int, installed.split(".")[:2])) <= NEWEST:
        raise BadInput(f"Ray {installed} is installed, and pairsweep runs on {wanted}. Install one, or give --no-ray.")
