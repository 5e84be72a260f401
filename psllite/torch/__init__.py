"""Rules as a PyTorch layer. Needs the extra ``torch``."""

from psllite._util.extras import import_extra

import_extra("torch", "torch", "psllite.torch")

from psllite.torch.layer import Layer  # noqa: E402

__all__ = ["Layer"]
