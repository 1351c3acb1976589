"""Lets a real kernel die, and restarts it as a Jupyter server does."""

import json
import time

from tests.support.kernel import MIME_TYPE

LOAD = "%load_ext mldoctor"
SEGFAULT = "import ctypes\nctypes.string_at(0)"
SIGKILL = "import os, signal\nos.kill(os.getpid(), signal.SIGKILL)"


def wait_for(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} never held"
        time.sleep(0.05)
    return result


def die(kernel, code):
    """Runs a cell that must end the kernel, and starts the next kernel. Returns that cell."""
    cell = kernel.start(code)
    wait_for(lambda: not kernel.manager.is_alive())
    kernel.restart(now=True)
    return cell


def ask(kernel, request):
    """The reply to a request made as the plugin makes it."""
    call = f"__import__('ipy_mldoctor.notebook.rpc').notebook.rpc.call({json.dumps(request)!r})"
    reply = kernel.client.execute("", silent=True, user_expressions={"reply": call}, reply=True, timeout=120)
    return reply["content"]["user_expressions"]["reply"]["data"]["application/json"]


def card_in(reply):
    assert "bundle" in reply, reply
    return reply["bundle"][MIME_TYPE]


def postmortem(kernel):
    return card_in(ask(kernel, {"op": "postmortem", "restarted": True}))
