"""The language server behind ``psllite lsp``. Nothing here is public."""
