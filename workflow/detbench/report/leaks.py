"""Whether a dataset's split leaks, in one sentence that tells "no leak" from "not checked"."""

from detbench.data.steps import Audit
from detbench.results.about import AuditCounts


def can_leak(audit: Audit | AuditCounts) -> bool:
    return 0 < audit.held_out < audit.images


def leak_finding(audit: Audit | AuditCounts, sharing_scene: int | None = None) -> str:
    """`sharing_scene` is None unless scenes were looked for."""
    if not can_leak(audit):
        return f"Leak not checked: {'no image is' if not audit.held_out else 'every image is'} held out from train."
    counts = {
        "group": audit.held_out_sharing_group,
        "scene": sharing_scene,
        "near-duplicate": audit.held_out_near_duplicates,
    }
    if most := max(count or 0 for count in counts.values()):
        what = next(name for name, count in counts.items() if count == most)
        link = "have a near-duplicate in" if what == "near-duplicate" else f"share a {what} with"
        return f"Leak: {most:,} of {audit.held_out:,} held-out images {link} train."
    checked = [name for name, count in counts.items() if count is not None]
    found = f"none of {audit.held_out:,} held-out images shares a {' or a '.join(checked)} with train"
    return f"No leak: {found}." if len(checked) > 1 else f"Leak only partly checked: no groups are known, and {found}."
