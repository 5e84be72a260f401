"""One episode: asking experts, voting on their answers, and taking rewards."""
