"""The trainer: it alone owns the home folder, and keeps Redis in step with it.

The main thread runs clients' requests as RQ jobs, quick training included. Another watches the folder.
Thorough training runs in a child process, so that its memory is given back when it is done.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sayagain_services.stages import Service


def run(service: Service) -> None:
    from sayagain_services.trainer.service import Trainer

    Trainer(service).run()
