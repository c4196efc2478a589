"""The sections of the sidebar, one a file. `ui.parts` says what a file defines."""
