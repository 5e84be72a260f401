"""From a rule's bindings to blocks of rows a·x + b, with their weights."""
