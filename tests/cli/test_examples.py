import shlex

import pytest

from detbench.cli.main import build_parser


def help_of(capsys, *words):
    with pytest.raises(SystemExit, match="0"):
        build_parser().parse_args([*words, "--help"])
    return capsys.readouterr().out


def examples_in(text):
    return [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("  detbench ")]


def test_every_command_has_examples_in_its_help_and_each_parses(capsys):
    (commands,) = (action.choices for action in build_parser()._actions if action.dest == "command")
    assert [words[0] for words in examples_in(help_of(capsys))] == list(commands)
    for command in commands:
        examples = examples_in(help_of(capsys, command))
        assert {build_parser().parse_args(words).command for words in examples} == {command}
