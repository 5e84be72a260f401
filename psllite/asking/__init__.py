"""Ask a person about any model: what to ask, the file of answers, undo, review and the terminal.

`Model.ask` and `Result.questions` are the way in. The labeller of text shares these parts.
"""

from psllite.asking import terminal  # noqa: F401 (it teaches ask_at_terminal about items)
from psllite.asking.items import ItemQuestion
from psllite.asking.replies import Reply, ask_at_terminal

__all__ = ["ItemQuestion", "Reply", "ask_at_terminal"]
