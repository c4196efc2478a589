"""The tabs under the panes, one a file. `ui.parts` says what a file defines."""
