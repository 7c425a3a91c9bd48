"""Telling which files are secrets. A secret is never copied into a run, nor sent to another machine."""

import os
import re
from pathlib import PurePath

_FOLDERS = {".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".ray", ".secrets", ".terraform", "gcloud"}
_CREDENTIAL = r"secrets?|credentials?|creds|token|passw(or)?ds?|(api|access|private|secret)[._-]?keys?"
_NAMES = re.compile(
    # What well-known tools call theirs.
    r"\.env([._-].*)?|.*\.env|\.envrc|[._]netrc|\.(pypirc|npmrc|pgpass|my\.cnf|s3cfg|boto|htpasswd|[a-z_]*history)"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|ovpn)|kubeconfig|rclone\.conf"
    r"|.*\.(tfvars|tfstate)(\..*)?|(kaggle|auth|client_secret.*|.*service[_-]?account.*)\.json|rootkey\.csv"
    # Settings whose name ends in a word for a credential: hf_token.txt, but not token_ids.txt.
    rf"|(.*[._ -])?({_CREDENTIAL})( \(\d+\))?(\.(json|toml|ya?ml|txt|csv|ini|cfg|conf|properties|xml|pickle))?"
    r"|(secrets?|credentials|creds|api_?keys?)\.(py|sh)",
    re.IGNORECASE,
)
_KEYS = re.compile(
    rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/:-]{7}"
    # The tokens of AWS, GitHub, GitLab, Google, Hugging Face, Slack, OpenAI and Anthropic.
    rb"|\b((AKIA|ASIA)[A-Z0-9]{16}\b|gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40}|glpat-[\w-]{20}|AIza[\w-]{35}"
    rb"|hf_[A-Za-z]{34}\b|xox[abp]-\d[\w-]{20}|sk-(proj|ant)-[\w-]{30})"
)
_LARGEST_KEY_FILE = 20_000


def has_secret_name(path: PurePath) -> bool:
    """Whether a path names a secret. It is relative to the project, so that the folders above play no part."""
    return bool(_NAMES.fullmatch(path.name) or _FOLDERS.intersection(path.parts))


def holds_key(path: str, size: int) -> bool:
    """Whether a small file holds a private key or a token of a well-known form."""
    if size > _LARGEST_KEY_FILE:
        return False
    with open(path, "rb") as file:
        return bool(_KEYS.search(file.read()))


def is_secret(path: str, home: str | os.PathLike[str]) -> bool:
    """Whether a file is a secret by its name, by the name that it links to, or by its content."""
    if has_secret_name(PurePath(os.path.relpath(path, home))):
        return True
    if has_secret_name(PurePath(os.path.relpath(os.path.realpath(path), os.path.realpath(home)))):
        return True
    return os.path.isfile(path) and holds_key(path, os.path.getsize(path))
