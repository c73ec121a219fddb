"""`detbench audit`."""

import argparse
import json

import msgspec

from detbench.api.auditing import audit
from detbench.base.errors import UserError
from detbench.base.processes.exits import print_outcome
from detbench.data.steps import Audit
from detbench.report.leaks import can_leak
from detbench.report.text.audit import audit_text


def _as_json(found: Audit) -> str:
    left_out = () if found.scenes else ("held_out_sharing_scene", "scenes")
    return json.dumps(
        {key: value for key, value in msgspec.to_builtins(found).items() if key not in left_out}, indent=2
    )


def main(args: argparse.Namespace) -> None:
    found = audit(
        args.dataset,
        format=args.format,
        metadata=args.metadata,
        encoding=args.encoding,
        group_by=args.group_by,
        scenes=args.scenes,
        output=args.output,
    )
    if args.fail_on_leak and not can_leak(found):
        raise UserError(
            f"{args.dataset} does not have both a training split and a held-out one, so no leak could be found. "
            "Give the whole export, or leave out --fail-on-leak."
        )
    text = _as_json(found) if args.json else audit_text(found).rstrip()
    leaks = (found.held_out_sharing_group, found.held_out_sharing_scene, found.held_out_near_duplicates)
    print_outcome(text, args.fail_on_leak and any(leaks))
