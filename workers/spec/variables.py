"""Which environment variables can be part of a policy, and their digests. Values are never stored."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from functools import cache

# These differ from one terminal, login or job to the next, or are set by pairsweep itself.
_OF_THE_SESSION = re.compile(
    r"_|__.*|(OLD)?PWD|SHLVL|SHELL|PS[0-4]|PROMPT.*|HIST(FILE|SIZE|FILESIZE|CONTROL)|COLUMNS|LINES|TERM(_.*|INFO.*|CAP)?"
    r"|COLOR(TERM|FGBG)|(NO|FORCE)_COLOR|LS_?COLORS|LESS(OPEN|CLOSE)?|PAGER|EDITOR|VISUAL|BROWSER|MAIL|MOTD_SHOWN"
    r"|TMUX.*|STY|WINDOW(ID|PATH)?|(GPG_)?TTY|(WAYLAND_)?DISPLAY|XAUTHORITY|SESSION_MANAGER|SECURITYSESSIONID"
    r"|INVOCATION_ID|JOURNAL_STREAM|MANAGERPID|TMPDIR|TE?MP|GIT_ASKPASS|PYTHON(HASHSEED|UNBUFFERED)"
    r"|(OMP|OPENBLAS|MKL|BLIS|VECLIB|NUMEXPR|NUMBA|RAYON|POLARS|TF)_.*_THREADS"
    r"|(SSH|SUDO|XDG|DBUS|SYSTEMD|GNOME|GIO|KDE|KONSOLE|DESKTOP|XPC|VTE|ITERM|LC_TERMINAL|KITTY|ALACRITTY|WEZTERM|GHOSTTY"
    r"|ZELLIJ|WT|WSL|VSCODE|NVIM|JPY|STARSHIP|ATUIN|DIRENV|P9K|_P9K|BASH|ZSH|SLURMD?|SRUN|PBS|GITHUB|RUNNER|ACTIONS|CI"
    r"|KUBERNETES|PYTEST|UV_RUN|RAY|SPT|PAIRSWEEP)(_.*)?"
)
# These say where things are on one machine, so another machine rightly has its own.
_OF_THE_MACHINE = re.compile(
    r"HOME|USER|LOGNAME|HOSTNAME|LANG|LANGUAGE|LC_.*|(MAN|INFO|PYTHON|LD_LIBRARY_|DYLD_LIBRARY_)?PATH|VIRTUAL_ENV.*"
    r"|_?CONDA_.*|(CUDA|JAVA|CARGO|RUSTUP)_HOME|.*_VISIBLE_DEVICES|SSL_CERT_.*|.*_CA_BUNDLE|(?i:(https?|no|all)_proxy)"
)
_CREDENTIAL = re.compile(r"(?i)(^|_)(TOKEN|SECRETS?|(API)?KEY|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|AUTH|PAT|DSN)(_|$)")
_PASSWORD_IN_URL = re.compile(r"://[^/@\s]+@")


def is_of_session(name: str) -> bool:
    """Whether a variable describes the terminal or the job. Such a variable is never part of a policy."""
    return bool(_OF_THE_SESSION.fullmatch(name))


def is_setting(name: str) -> bool:
    """Whether a variable must be the same wherever a policy that reads it runs."""
    return not (is_of_session(name) or _OF_THE_MACHINE.fullmatch(name))


def is_secret_variable(name: str, value: str) -> bool:
    return bool(_CREDENTIAL.search(name) or _PASSWORD_IN_URL.search(value))


@cache
def variable_digest(name: str, value: str) -> str:
    """A short digest of a value. A secret's is slow to compute, so that a password is slow to guess from it."""
    rounds = 10_000 if is_secret_variable(name, value) else 1
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(value), os.fsencode(name), rounds).hex()[:12]


def variable_digests(environment: Mapping[str, str]) -> dict[str, str]:
    """The digest of every variable but the session's, by name."""
    names = sorted(name for name in environment if name.isprintable() and not is_of_session(name))
    return {name: variable_digest(name, environment[name]) for name in names}


def mentioned(names: Iterable[str], texts: Iterable[bytes]) -> set[str]:
    """The names that occur as a word in any of these sources, executables or command lines."""
    words = {name: os.fsencode(name) for name in names}
    found = set()
    for text in texts:
        for name, word in words.items():
            if word in text and re.search(rb"(?<!\w)%b(?!\w)" % re.escape(word), text):
                found.add(name)
    return found
