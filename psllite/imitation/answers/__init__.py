"""Questions to the expert, and their answers: kept, reviewed, exported and imported."""
