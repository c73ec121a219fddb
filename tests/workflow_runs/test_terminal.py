"""What a run prints on a terminal, and into a pipe."""

import contextlib
import os
import pty
import re
import subprocess

import pytest

pytestmark = pytest.mark.slow
ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
LINE_UP, ERASE_LINE = "\x1b[1A", "\x1b[2K"
OF_SNAKEMAKE = ("Building DAG", "Job stats", "Using ", "jobid", "Error in rule", "WorkflowError", "Exiting because")


def on_a_terminal(command):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        written = b""
        with contextlib.suppress(OSError):  # how Linux tells of the terminal's end
            while part := os.read(ours, 65536):
                written += part
    os.close(ours)
    return written.decode()


def left_on_screen(written):
    lines = [""]
    for part in re.split(f"(\n|{ESCAPES.pattern})", written.replace("\r", "")):
        if part == "\n":
            lines.append("")
        elif part == LINE_UP:
            assert not lines.pop()
        elif part == ERASE_LINE:
            lines[-1] = ""
        elif not ESCAPES.match(part):
            lines[-1] += part
    return "\n".join(lines)


def test_a_terminal_shows_one_live_display_and_keeps_only_the_failure_and_the_answer(project):
    project.prepare("time")  # or the run would say so whenever another test holds the timing lock
    project.add_model("[red]broken").write_text("no")
    written = on_a_terminal(project.command())
    drawn, screen = ESCAPES.sub("", written), left_on_screen(written)
    # Jobs that follow the failure may all end between two drawings.
    assert re.search(r"\d+ of \d+\+? jobs done(, 1 failed)?, (about|at least) \d+ (s|min) left", drawn)
    assert re.search(r"predict sharp .* \(\d+ s\)", drawn)
    before, _, answer = screen.partition("squares: 12 images")
    assert re.fullmatch(r"  resolve model \[red\]broken: failed: [^\n]*(\n[^ \n][^\n]*)*\n", before), before
    assert answer.index("Verdict on local: Ship sharp:") < answer.index("\nrun ") < answer.index("\n! [red]broken")
    assert max(map(len, answer.rpartition("Report: ")[0].splitlines())) <= 100
    assert written.rfind("\x1b[?25h") > written.rfind("\x1b[?25l"), "the cursor stays hidden"
    (log,) = (project.folder / ".snakemake" / "log").iterdir()
    assert "Job stats" in log.read_text()


def test_a_pipe_gets_plain_lines_and_snakemakes_only_when_asked(project):
    result = project.run("--", "datasets", env=os.environ | {"FORCE_COLOR": "1"})
    assert not re.search("[\x1b\r]", result.stdout + result.stderr)
    assert "  prepare dataset squares: started\n" in result.stderr
    assert not [words for words in OF_SNAKEMAKE if words in result.stderr]
    assert "Job stats" in project.run("-v", "--", "artifacts").stderr
