"""Which environment variables can be part of a policy, and their digests. Values are never stored."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from functools import cache

# These differ from one terminal, login or job to the next, or are set by pairsweep itself.
_OF_THE_SESSION = re.compile(
    r"_|__.*|(OLD)?PWD|SHLVL|SHELL|PS[0-4]|PROMPT_COMMAND|HIST(FILE|SIZE|FILESIZE|CONTROL)|COLUMNS|LINES|TMPDIR|CI"
    r"|TERM(INFO.*|CAP)?|COLOR(TERM|FGBG)|(NO|FORCE)_COLOR|CLICOLOR.*|LS_?COLORS|LESS(OPEN|CLOSE)?|(GIT_)?PAGER"
    r"|EDITOR|VISUAL|BROWSER|MAIL|MOTD_SHOWN|TMUX|STY|ZELLIJ|NVIM|WINDOW(ID|PATH)|(GPG_)?TTY|(WAYLAND_)?DISPLAY"
    r"|XAUTHORITY|SESSION_MANAGER|SECURITYSESSIONID|INVOCATION_ID|JOURNAL_STREAM|MANAGERPID|GIT_ASKPASS|MPLBACKEND"
    r"|PYTHON(HASHSEED|UNBUFFERED|DONTWRITEBYTECODE|STARTUP|IOENCODING|_BASIC_REPL)|WT_(SESSION|PROFILE_ID)"
    r"|(OMP|OPENBLAS|MKL|BLIS|VECLIB|NUMEXPR|NUMBA|RAYON|POLARS|TF)_.*_THREADS|LC_TERMINAL.*"
    r"|(TERM|TMUX|SSH|SUDO|XDG|DBUS|SYSTEMD|GNOME|GIO|KDE|KONSOLE|DESKTOP|XPC|VTE|ITERM|KITTY|ALACRITTY|WEZTERM|GHOSTTY"
    r"|ZELLIJ|WSL|VSCODE|PYCHARM|PYDEVD|JPY|STARSHIP|ATUIN|DIRENV|_?P9K|BASH|ZSH|SLURMD?|SRUN|PBS|GITHUB|RUNNER|CI"
    r"|KUBERNETES|PYTEST|UV_RUN|RAY|SPT|PAIRSWEEP)_.*"
)
# The user's own list of such variables, separated by commas.
IGNORED = "PAIRSWEEP_IGNORE_VARIABLES"
# These say where things are on one machine, so another machine rightly has its own.
_OF_THE_MACHINE = re.compile(
    r"HOME|USER|LOGNAME|HOSTNAME|LANG|LANGUAGE|LC_.*|(MAN|INFO|PYTHON|LD_LIBRARY_|DYLD_LIBRARY_)?PATH|VIRTUAL_ENV.*"
    r"|_?CONDA_.*|(CUDA|JAVA|CARGO|RUSTUP)_HOME|.*_VISIBLE_DEVICES|SSL_CERT_.*|.*_CA_BUNDLE|(?i:(https?|no|all)_proxy)"
)
_CREDENTIAL = re.compile(r"(?i)(^|_)(TOKEN|SECRETS?|(API)?KEY|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|AUTH|PAT|DSN)(_|$)")
_PASSWORD_IN_URL = re.compile(r"://[^/@\s]+@")


def is_of_session(name: str) -> bool:
    """Whether a variable describes the terminal or the job. Such a variable is never part of a policy."""
    return bool(_OF_THE_SESSION.fullmatch(name)) or name in os.environ.get(IGNORED, "").split(",")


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
