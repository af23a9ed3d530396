"""The panel's end of `tumorseg serve`: one process, kept warm between requests."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate

from BrainTumorSegLib.interpreter import find_interpreter
from BrainTumorSegLib.jobs import Job, JobError, Status
from BrainTumorSegLib.process import Process
from tumorseg import protocol

SERVE = "from tumorseg.cli import program; sys.exit(program(['serve']))"
KILLED = -9


class Engine:
    def __init__(self) -> None:
        self.process: Process | None = None
        self._busy = False

    def ask(self, kind: str, span: tuple[float, float] = (0, 1), **arguments: Any) -> Job[Any]:
        """Send one request, whose progress fills `span`. To cancel it is to kill the engine."""
        if self._busy:
            raise JobError(_("The engine is busy with another request."))
        process, self._busy = self._running(), True
        process.send(protocol.encode(kind, **arguments))
        try:
            reply, fields = yield from self._follow(process, *span)
        except BaseException:
            self.stop()
            raise
        finally:
            self._busy = False
        if reply == "error":
            raise JobError(fields["message"])
        return fields["value"]

    def stop(self) -> None:
        if self.process:
            self.process.end()
            self.process = None

    def _running(self) -> Process:
        if self.process and self.process.exit_status is None:
            return self.process
        self.stop()
        if not (interpreter := find_interpreter()):
            raise JobError(_("The engine is not set up yet."))
        self.process = Process(interpreter.command(SERVE), {})
        return self.process

    @staticmethod
    def _follow(process: Process, start: float, end: float) -> Job[tuple[str, dict[str, Any]]]:
        status = Status(_("Starting"), start)
        while True:
            # Asked first, so that the last words of an engine that has ended are still read.
            exit_status = process.exit_status
            for reply, fields in map(protocol.decode, process.new_lines()):
                if reply != "progress":
                    return reply, fields
                stage = translate("tumorseg", fields["stage"])
                status = Status(stage, start + fields["fraction"] * (end - start))
            if exit_status == KILLED:
                raise JobError(_("The system ended the engine, most likely for lack of memory."))
            if exit_status is not None:
                stopped = _("The engine stopped with status {status}.").format(status=exit_status)
                raise JobError("\n".join([stopped, *process.log()]))
            yield status
