"""Switches that keep libraries from reporting home or installing things."""

import os

SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_OFFLINE": "true",
}


def turn_telemetry_off() -> None:
    """Each library reads its switch when it is imported, so every process of ours calls this first."""
    os.environ.update(SWITCHES)
