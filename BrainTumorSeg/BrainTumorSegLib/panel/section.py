"""What all sections share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from BrainTumorSegLib.panel.panel import Panel


class Section:
    """Handlers change the session and then refresh the panel, which shows only what it holds."""

    def __init__(self, panel: "Panel") -> None:
        self.panel, self.ui = panel, panel.ui
        self.session, self.runner = panel.session, panel.runner
        self.connect()

    def connect(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        raise NotImplementedError
