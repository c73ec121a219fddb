"""The answer of `detbench audit`: the finding, the counts and a few examples."""

from collections.abc import Iterator

from detbench.base.errors import examples
from detbench.data.auditing.faults import describe_faults
from detbench.data.steps import Audit
from detbench.report.leaks import can_leak, leak_finding
from detbench.report.text.layout import paragraph, printable
from detbench.results.wording import counted

EXAMPLES = 3


def _next_step(found: Audit) -> str:
    if not can_leak(found):
        return ""
    if found.held_out_sharing_group or found.held_out_sharing_scene or found.held_out_near_duplicates:
        return " Scores on this split may be too high. Split it again, with `group_by`."
    return " Give --scenes or --group-by." if found.held_out_sharing_group is None and not found.scenes else ""


def _counts(found: Audit) -> Iterator[str]:
    of = f"of {found.held_out:,} held-out images"
    if found.held_out_sharing_group is not None:
        yield f"{found.held_out_sharing_group:,} {of} share a group with train"
    elif not found.scenes:
        yield "Groups were not checked, as no name or metadata shows any: give --scenes or --group-by"
    if found.scenes:
        yield f"{found.held_out_sharing_scene:,} {of} share a scene with train"
    copies = f", {found.held_out_exact_copies:,} of them an exact copy" if found.held_out_near_duplicates else ""
    yield f"{found.held_out_near_duplicates:,} {of} have a near-duplicate in train{copies}"


def _examples(found: Audit) -> Iterator[str]:
    if crossing := [item.group for item in found.groups_crossing_splits]:
        yield paragraph(f"Groups that cross splits ({len(crossing):,}): {examples(crossing, EXAMPLES)}")
    if found.pairs:
        rest = ", of which --json lists all" if len(found.pairs) > EXAMPLES else ""
        yield f"Near-duplicates across splits ({len(found.pairs):,}{rest}), with their similarity:\n"
    for pair in sorted(found.pairs, key=lambda pair: (pair.other_split != "train", -pair.similarity))[:EXAMPLES]:
        likeness = "copy" if pair.exact else f"{pair.similarity:.2f}"
        yield f"  {likeness}  {printable(pair.file)}\n        {printable(pair.other_file)}\n"


def audit_text(found: Audit) -> str:
    size = f"{counted(found.images, 'image')}, {found.boxes:,} boxes, {found.held_out:,} held out (val and test)"
    counts = [
        size,
        *(_counts(found) if can_leak(found) else ()),
        f"{counted(found.near_duplicates, 'near-duplicate')} in the whole dataset",
    ]
    faults = [paragraph(fault, "  ") for fault in describe_faults(found.faults, found.fault_files)]
    return "".join(
        [
            paragraph(leak_finding(found, found.held_out_sharing_scene) + _next_step(found)),
            *(paragraph(line, "  ") for line in counts),
            *_examples(found),
            *(["Label faults:\n", *faults] if faults else ["No label faults\n"]),
            *map(paragraph, [*([found.scenes.describe()] if found.scenes else []), *found.notes]),
        ]
    )
