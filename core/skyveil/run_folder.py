"""The files of a run, and the rule that a run is never overwritten."""

from pathlib import Path

from skyveil.errors import InputError

PLAN = "plan.json"
RECORDING = "recording.mcap"
REPORT = "report.html"
SUMMARY = "summary.json"


def require_new(folder: Path) -> None:
    """An empty folder counts as new."""
    try:
        taken = any(folder.iterdir())
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"{folder}: cannot be a run folder: {error.strerror}") from None
    if taken:
        raise InputError(f"{folder}: already exists, and a run never overwrites; name a new folder")
