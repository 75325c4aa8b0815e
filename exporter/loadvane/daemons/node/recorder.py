"""Appends each sample to a trace file."""

from pathlib import Path

from loadvane.common.errors import InputError
from loadvane.common.logs import FailureLog
from loadvane.host.signals import SIGNALS, Sample

_HEADER = f"timestamp,{','.join(SIGNALS)}\n".encode()


class Recorder:
    def __init__(self, path: Path) -> None:
        if path.suffix == ".gz":
            raise InputError(f"{path}: --record writes plain CSV: name it .csv, and pack it afterwards")
        with path.open("a+b") as file:
            file.seek(0)
            if file.read(len(_HEADER)) not in (b"", _HEADER):
                raise InputError(f"{path}:1: this is not one of our recordings, so we won't add to it: name a new file")
        self._path = path
        self._trouble = FailureLog(f"recording to {path}")

    def write(self, time: float, sample: Sample) -> None:
        cells = (f"{value:.15g}" if value == value else "" for value in (time, *sample.signals))
        try:
            with self._path.open("ab", buffering=0) as file:  # anew each time, so that the file can be rotated
                size = file.tell()
                text = (b"" if size else _HEADER) + f"{','.join(cells)}\n".encode()
                if file.write(text) < len(text):
                    file.truncate(size)  # half a number would read as another
                    raise OSError("the disk is full")
        except OSError as error:
            self._trouble.report(error)
        else:
            self._trouble.clear()
