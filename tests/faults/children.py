"""Runs in real processes, forked from one that has already imported everything."""

import ctypes
import io
import itertools
import multiprocessing
import os
import resource
import signal
import sys
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from tests.pipeline.builders import Listener, run_baseline
from uqcore.cli import main
from uqcore.errors import UserError
from uqcore.store import shards

PATIENCE = 140
ROWS_PER_SHARD = 32
"""So that a small run writes several."""
_STEPS = ("os.mkdir", "open", "os.rename", "os.remove")
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([__name__, "uqcore.fitting.heads", "torch"])


class Child:
    def __init__(self, task, *arguments, **settings):
        self._pipe, theirs = FORKS.Pipe()
        self.process = FORKS.Process(target=_answer, args=(theirs, task, arguments, settings))
        self.process.start()
        theirs.close()

    def heard(self):
        assert self._pipe.poll(PATIENCE)
        return self._pipe.recv()

    def go_on(self):
        self._pipe.send(None)

    def exit_code(self):
        self.process.join(PATIENCE)
        return self.process.exitcode


@contextmanager
def children():
    started = []

    def start(*arguments, **settings):
        started.append(Child(*arguments, **settings))
        return started[-1]

    try:
        yield start
    finally:
        for child in started:
            child.process.kill()
            child.process.join()


def _answer(pipe, task, arguments, settings):
    """Only a UserError is an answer. Any other leaves a traceback and no answer."""
    shards.ROWS_PER_SHARD = ROWS_PER_SHARD
    try:
        pipe.send(task(pipe, *arguments, **settings))
    except UserError as error:
        pipe.send(f"Error: {error}")


def _on_each_step(cache, act):
    """A step is any call of Python's that makes, opens, renames or removes a path in the cache."""

    def watch(event, arguments):
        named = event in _STEPS and isinstance(arguments[0], str | os.PathLike)
        if named and os.fspath(arguments[0]).startswith(str(cache)):
            act(event)

    sys.addaudithook(watch)


def steps_of(pipe, folder, cache, **settings):
    steps = []
    _on_each_step(cache, steps.append)
    run_baseline(folder, cache, **settings)
    return list(steps)


def killed(pipe, folder, cache, step, delay, **settings):
    """SIGKILL comes at that step, or a little after, within whatever is then being written."""
    steps = itertools.count()

    def count(event):
        if next(steps) == step:
            if delay:
                threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()
            else:
                os.kill(os.getpid(), signal.SIGKILL)

    _on_each_step(cache, count)
    run_baseline(folder, cache, **settings)
    if next(steps) > step:
        signal.pause()


def cramped(pipe, folder, cache, most_bytes, fatal=False, **settings):
    """No file can grow beyond that size. If `fatal`, the system kills the process that tries."""
    if fatal:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    run_baseline(folder, cache, **settings)


class _Pausing(Listener):
    def __init__(self, pipe, task):
        super().__init__()
        self._pipe, self._task = pipe, task

    def note(self, text):
        super().note(text)
        if text.startswith("Waiting"):
            self._pipe.send("waiting")

    def progress(self, task, done=0, total=0):
        if self._task and task.startswith(self._task):
            self._task = None
            self._pipe.send("paused")
            self._pipe.recv()


def paused(pipe, folder, cache, at, **settings):
    """Stops at the task that begins with that word, until told to go on. Answers its notes."""
    listener = _Pausing(pipe, at)
    run_baseline(folder, cache, progress=listener, **settings)
    return " ".join(listener.notes)


def unprivileged(pipe, *commands):
    """Each command's exit code and words, in a process that permissions bind even if it is root."""
    if os.geteuid() == 0:
        header, no_capabilities = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, no_capabilities) == 0
    answers = []
    for command in commands:
        with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
            try:
                main(list(map(str, command)))
            except SystemExit as ending:
                answers.append((ending.code, said.getvalue()))
    return answers
