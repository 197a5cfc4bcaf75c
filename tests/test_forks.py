"""A fork never leaves the child with a lock that another thread held."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from enumeration import CONSTRAINTS

from semc import forks
from semc.circuit.queries import _evaluate

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:Warning")


def succeeds_in_child(work):
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("route", ["cached_property", "once", "import"])
def test_a_child_finds_done_what_another_thread_had_begun(route, write, monkeypatch):
    begun, runs = threading.Event(), []

    def slow(*_):
        runs.append(1)
        begun.set()
        time.sleep(0.1)
        return 7

    class Holder:
        value = forks.cached_property(slow)

    def imported():
        with forks.no_fork():
            return __import__("slow_module").VALUE

    monkeypatch.setattr(forks, "slow", slow, raising=False)
    monkeypatch.syspath_prepend(
        write("slow_module.py", "from semc.forks import slow / VALUE = slow()").parent
    )
    holder = Holder()
    use = {"cached_property": lambda: holder.value, "once": forks.once(slow), "import": imported}[route]
    thread = threading.Thread(target=use)
    thread.start()
    begun.wait()
    assert succeeds_in_child(lambda: use() == 7 and runs == [1])
    thread.join()
    assert use() == 7 and runs == [1]


def test_a_thread_may_fork_inside_its_own_block():
    def enters_again():
        with forks.no_fork():
            return succeeds_in_child(lambda: True)

    with forks.no_fork():
        assert succeeds_in_child(enters_again)


def test_a_fork_waits_for_numba():
    from numba.core import event

    begun = threading.Event()

    class Slow(event.Listener):
        def on_start(self, _):
            pass

        def on_end(self, _):
            if not begun.is_set():
                begun.set()
                time.sleep(0.1)

    def conjunction():
        values = np.array([[6], [3], [0]], np.int16)  # a type that no other call has compiled
        _evaluate.compiled()(np.array([[0, 0, 1]], np.int32), values, 1)
        return values[2, 0] == 2

    with event.install_listener("numba:llvm_lock", Slow()):
        thread = threading.Thread(target=conjunction)
        thread.start()
        begun.wait()
        assert succeeds_in_child(conjunction)
        thread.join()


FIRST_USES = """
import pwd, sys, threading
import numpy as np
import semc
from semc import forks

def no_entry(user):
    raise KeyError(user)

def watch(event, arguments):
    if event == "import" and threading.get_ident() not in forks._inside.values():
        caller = sys._getframe(1)
        while caller.f_code.co_filename.startswith("<frozen"):
            caller = caller.f_back
        print(arguments[0], "from", caller.f_code.co_filename, caller.f_lineno)

pwd.getpwuid = no_entry
sys.addaudithook(watch)
for alpha in (semc.compile(sys.argv[1]), semc.compile(semc.exactly_one(semc.array("x", 3)))):
    logits = np.zeros((2, 3))
    for query in (alpha.loss, alpha.loss_and_grad, alpha.marginals, alpha.entropy, alpha.sample):
        query(logits=logits)
    alpha.top_k(2, probs=logits + 0.5)
    state = alpha.mode(logits=logits, given={alpha.variables[0]: 1})
    assert alpha.satisfied(state).all() and alpha.model_count and alpha.log_prob(state, logits=logits).size
"""


def test_first_uses_need_no_home_and_import_only_where_a_fork_waits(tmp_path):
    homes = ("HOME", "XDG_CACHE_HOME", "SEMC_CACHE_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in homes}
    command = [sys.executable, "-c", FIRST_USES, CONSTRAINTS / "alpha3.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path, timeout=120)
    assert (done.stdout, done.stderr, os.listdir(tmp_path)) == ("", "", [])
