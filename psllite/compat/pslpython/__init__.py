"""The API of pslpython 2.4. docs/linqs.md lists the differences."""
