"""Answer requests in turn, until the input ends."""

import traceback
from collections.abc import Iterable
from typing import Any, BinaryIO

from tumorseg import protocol
from tumorseg.errors import InputError
from tumorseg.memory import return_memory
from tumorseg.serve.requests import REQUESTS


def serve(lines: Iterable[bytes], replies: BinaryIO) -> None:
    def reply(kind: str, **fields: Any) -> None:
        replies.write(protocol.encode(kind, **fields))
        replies.flush()

    def progress(stage: str, fraction: float) -> None:
        reply("progress", stage=stage, fraction=fraction)

    for line in lines:
        try:
            kind, arguments = protocol.decode(line)
            if kind not in REQUESTS:
                raise InputError(f"a request is one of {', '.join(REQUESTS)}, not {kind!r}")
            value = REQUESTS[kind](progress, **arguments)
            return_memory()
            reply("result", value=value)
        except (InputError, OSError) as error:
            reply("error", message=str(error))
        except Exception as error:
            traceback.print_exc()
            reply("error", message=f"{type(error).__name__}: {error}")
