"""Why an atom has its value."""
