"""The sections of the sidebar, one a file. `ui.views.parts` says what a file defines."""
