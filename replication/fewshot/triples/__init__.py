"""Notes as triples: the leaderboard's network, and generator weights that know no bars or parts."""
