"""Ending a command on a signal."""

import signal
import sys
import threading

# Long enough for the main thread to have left a finaliser.
_RETRY_SECONDS = 0.05


def interrupt_on_signals() -> None:
    """Make SIGTERM and a closed terminal end the command as Ctrl-C does, and let its clean-up finish."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    report = sys.unraisablehook

    def listen() -> None:
        for number in numbers:
            signal.signal(number, interrupt)

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    def interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finaliser, such as that of a Ray actor's handle."""
        if dropped.exc_type is not KeyboardInterrupt:
            report(dropped)
            return
        retry = threading.Timer(_RETRY_SECONDS, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
        retry.daemon = True
        retry.start()
        listen()

    sys.unraisablehook = interrupt_again
    listen()
