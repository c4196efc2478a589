"""The pages of the app, one a file. `ui.parts` says what a file defines."""
