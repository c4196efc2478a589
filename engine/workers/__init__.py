"""Worker processes. This package imports no library, so a command can start one at once."""

from pathlib import Path

from engine.workers.in_process import InProcess
from engine.workers.parcels import Packer, Parcel, Unpacker
from engine.workers.pool import Pool, renew_workers
from engine.workers.worker import NO_TELEMETRY, Worker, WorkerError, WorkerLost

CHECKERS = Pool(Path(__file__).parents[1] / "check" / "worker" / "functions.py")
