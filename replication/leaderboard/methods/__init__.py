"""One file per method. docs/leaderboard.md shows how to add one."""
