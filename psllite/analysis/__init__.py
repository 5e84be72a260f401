"""What can be said about an answer: metrics, explanations, conflicts and the report."""
