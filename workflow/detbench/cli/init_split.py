"""The `split` that `detbench init` writes."""

from collections import defaultdict

from detbench.data.first_look import FirstLook
from detbench.data.splitting.groups import key_values
from detbench.data.steps import GroupRule

SHARES = "{train: 0.7, val: 0.1, test: 0.2}"
FOLDS = 5
# Under this, a fifth of the groups is too few for a useful interval.
MANY_GROUPS = 50
FEWEST_GROUPS = 3


def _own_split_serves(export: FirstLook, groups: list[str]) -> bool:
    """Whether it keeps the groups whole, and scores enough of them."""
    by_split = defaultdict(set)
    for entry, group in zip(export.images, groups, strict=True):
        by_split[entry.given_split].add(group)
    scored = by_split[export.sample.scored_split]
    return len(scored) >= FEWEST_GROUPS and scored.isdisjoint(by_split["train"])


def split_lines(export: FirstLook, rule: GroupRule | None, has_models: bool) -> list[str]:
    """A model that is given may have been trained on the export's own split, which therefore stays."""
    files, columns = [entry.file for entry in export.images], export.metadata.full_columns if export.metadata else {}
    groups = key_values(rule, files, columns) if rule else []
    count = len(set(groups))
    keeps_own = export.has_own_split and (
        has_models or export.score_split or not rule or _own_split_serves(export, groups)
    )
    if FEWEST_GROUPS <= count < MANY_GROUPS and not keeps_own:
        own = "; `given` is the export's own" if export.has_own_split else ""
        return [f"split: {{folds: {min(FOLDS, count)}}}  # {count} groups are too few to hold some out{own}"]
    if not export.has_own_split:
        return [f"# split: {SHARES}  # without it, every image is scored"]
    other = f"{{folds: {min(FOLDS, count)}}}" if FEWEST_GROUPS <= count < MANY_GROUPS else SHARES
    lines = [f"split: given  # the export's own, audited for leaks; or split by group: {other}"]
    if export.score_split:
        lines.append(f"score_split: {export.score_split}  # no boxes were found in test")
    elif {"val", "test"} <= {*export.sample.splits}:
        lines.append("# score_split: val  # by default, test")
    return lines
