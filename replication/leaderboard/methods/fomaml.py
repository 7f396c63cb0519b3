"""First-order MAML: the query's gradient at the adapted weights, applied to the initial ones."""

from replication.leaderboard.methods.maml import MAML


class FirstOrderMAML(MAML):
    second_order = False
