"""Telling which files must never leave the machine."""

import re
from pathlib import PurePath

_FOLDERS = {".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".ray", ".secrets", "gcloud"}
_NAMES = re.compile(
    r"\.env([._-].*)?|.*\.env|\.envrc|[._]netrc|\.pypirc|\.npmrc|\.pgpass|\.git-credentials|\.[a-z_]*history"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*\.(pem|key|p12|pfx|ppk|jks|keystore)|kaggle\.json|(auth_|\.)token"
    r"|\.?(credentials|secrets?)(\.(json|toml|ya?ml|txt|ini|cfg))?",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/:-]{7}")
_LARGEST_KEY_BYTES = 20_000


def has_secret_name(path: PurePath) -> bool:
    """`path` is relative to the project, so that the folders above that play no part."""
    return bool(_NAMES.fullmatch(path.name) or _FOLDERS.intersection(path.parts))


def holds_private_key(path: str, size: int) -> bool:
    if size > _LARGEST_KEY_BYTES:
        return False
    with open(path, "rb") as file:
        return bool(_PRIVATE_KEY.search(file.read()))
