"""Peak memory, in megabytes."""

import subprocess
import sys
import tracemalloc

# The peak that wait4 reports starts from the parent's own.
REPORT_PEAK = """
import atexit, resource, runpy, sys
@atexit.register
def report():
    own = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
    print(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
"""


def process_peak(module, *words, cwd=None, with_child=False):
    """Of `python -m module`, with all that its libraries allocate. `with_child` adds its largest child's peak."""
    command = [sys.executable, "-c", REPORT_PEAK, module, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert result.returncode == 0, result.stderr
    own, child = map(int, result.stdout.split()[-2:])
    return (own + child * with_child) * 1024 / 1e6


def traced_peak(function):
    """Of what Python and NumPy allocate during one call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
