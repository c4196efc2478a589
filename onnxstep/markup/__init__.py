"""HTML, styles and scripts that the app, the report and notebooks share."""
