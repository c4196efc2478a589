"""The app's button for the report."""

from pathlib import Path

from onnxstep.report import write_report
from ui.state.session import Session
from ui.widgets.download import download_button


def report_button(session: Session) -> None:
    def report() -> str:
        with session.hold() as stepper:
            return write_report(stepper, session.name)

    download_button(
        "Report: every step",
        report,
        f"{Path(session.name).stem}_report.html",
        "text/html",
        help="One HTML file that works offline, with each step's pictures, reasons and diffs.",
        width="stretch",
    )
