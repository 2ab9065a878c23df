"""The refusals of a promotion that `--allow`, or a wave's `allow`, can lift."""

ON_HOLD = "on-hold"

LIFTABLE_BY_A_WAVE = (
    "source-rolled-back",
    "source-excluded",
    "source-diverged",
    "history-unknown",
    "rolled-back",
    "downgrade",
    "too-young",
    "terms-not-met",
    "untried-build",
    "not-recommended",
    "withdrawn-release",
    "unsynced",
    "failing",
    "no-ready-node",
    "cluster-unread",
)
"""A block, `exclude` and the soak are the user's own words, and are not among them."""

LIFTABLE = (*LIFTABLE_BY_A_WAVE, ON_HOLD)
"""A hold is lifted for one promotion at a time. In a wave's `allow` it would undo that wave's own `hold`."""
